/** What a run is started with. */

import type { EngineSettings, Json } from "../core/shapes.js";
import type { HostedLeaf } from "./hosted.js";
import type { Run } from "./run.js";
import type { Settings } from "./settings.js";

/** What a run needs of a condition. `characters` is the length of its JSON. */
export type Policy = { json: Json; hosted: readonly HostedLeaf[]; characters?: number };

export type RunSetup = Omit<Settings<never>, "onStart"> &
  Pick<EngineSettings, "isTeam" | "willWrapUp" | "isRecorded"> & {
    snapshot?: unknown;
    /** Where the snapshot was among the user's arguments, for errors. */
    snapshotPath?: string;
    rearm?: boolean | undefined;
    signal?: AbortSignal | undefined;
    clock?: (() => number) | undefined;
    parent?: Run | undefined;
    /** Pauses the outer run, and returns a function that resumes it. It is called for each pause of this run. */
    pauseOuter?: (() => () => void) | undefined;
    /** The answer that `verify` is shown, if the host has its own rule for that. */
    findAnswer?: () => string | null;
    /** Called with what the model must be told when `verify` rejects a claim. */
    onRejection?: (feedback: string) => void;
    /** Called with the run before it has checked its deadlines or its signal. */
    onStart?: ((run: Run) => void) | undefined;
  };
