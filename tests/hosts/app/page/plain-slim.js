import { converse } from "../conversation.js";
import * as haltwise from "../node_modules/haltwise/dist/entries/slim.js";
import { show } from "./show.js";

const binary = "/node_modules/haltwise/dist/generated/engine_bg.wasm";
show((baseUrl) => haltwise.init(binary).then(() => converse(haltwise, baseUrl)));
