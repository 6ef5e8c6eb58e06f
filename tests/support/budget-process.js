/** One server process on a Redis account. It says when it is ready, and starts on the first message. */

import { once } from "node:events";
import { Budget, redisStore } from "haltwise/budget";
import { begin, burst, start } from "./budget.js";
import { connect } from "./redis.js";

const { kind, port, budget, id, store, runs, seed } = JSON.parse(process.argv[2]);
const { evaluate } = await connect(kind, port);
const budgets = [new Budget({ ...budget, store: redisStore(evaluate, store) }).for(id)];
process.send("ready");
const [order] = await once(process, "message");
process.once("disconnect", () => process.exit());
process.send(order === "burst" ? await burst(budgets, { runs, seed }) : Boolean(await begin(start(budgets))));
