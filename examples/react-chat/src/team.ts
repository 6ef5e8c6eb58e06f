import {
  ChatAgent,
  MaxStepTermination,
  RoundRobinTeam,
  TextMessageTermination,
  TimeoutTermination,
  tool,
} from "haltwise";
import { z } from "zod";
import { scriptedModel as llm, work } from "./scripted-model";

export const MAX_STEPS = 6;
export const MAX_SECONDS = 60;

const findOrder = tool({
  name: "find_order",
  description: "Looks up an order by its number.",
  schema: z.object({ order: z.number() }),
  async execute({ order }) {
    await work();
    return `Order ${order} was delivered, and cost $${order + 20}.`;
  },
});

const refund = tool({
  name: "refund",
  description: "Pays an order back.",
  schema: z.object({ order: z.number() }),
  needsApproval: true,
  async execute({ order }) {
    console.info(`Refunding order ${order}`);
    await work();
    return `Order ${order} was refunded.`;
  },
});

export const team = new RoundRobinTeam({
  agents: [
    new ChatAgent({
      name: "clerk",
      llm,
      tools: [findOrder, refund],
      systemMessage: "Do what is asked, and take notes.",
    }),
    new ChatAgent({ name: "writer", llm, systemMessage: "Answer the customer from the clerk's notes." }),
  ],
  terminationCondition: new TextMessageTermination({ source: "writer" })
    .or(new MaxStepTermination(MAX_STEPS))
    .or(new TimeoutTermination(MAX_SECONDS)),
  wrapUp: true,
  answerFrom: "writer",
});
