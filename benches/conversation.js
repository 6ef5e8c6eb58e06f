/** Whether a streamed word costs the same in a long chat as in a short one. */

import { ChatAgent, RoundRobinTeam, TextMessageTermination, TokenUsageTermination } from "haltwise";
import { Conversation } from "haltwise/conversation";
import { figure, median, table } from "./measure.js";

const DELTAS = 10_000;
const LENGTHS = [10, 1000];

/** The microseconds for each delta, from the model to a subscriber, in a saved chat of that many messages. */
async function time(length) {
  const llm = {
    async *stream({ agent: source }) {
      for (let index = 0; index < DELTAS; index++) yield { source, text: ` ${index}` };
      yield { source, content: "Done." };
    },
  };
  const team = new RoundRobinTeam({
    agents: [new ChatAgent({ name: "ada", llm })],
    terminationCondition: new TextMessageTermination({ source: "ada" }).or(
      new TokenUsageTermination({ maxTotalTokens: 1e9 }),
    ),
  });
  const items = new Map();
  const storage = { getItem: items.get.bind(items), setItem: items.set.bind(items), removeItem() {} };
  const chat = new Conversation(team, { storage });
  const times = [];
  chat.subscribe(() => chat.getSnapshot().draft && times.push(performance.now()));
  await chat.send(Array.from({ length }, (_, index) => ({ source: "user", content: `Message ${index}` })));
  return ((times.at(-1) - times[0]) * 1000) / DELTAS;
}

const rounds = [];
while (rounds.length < 9) rounds.push([await time(LENGTHS[0]), await time(LENGTHS[1])]);
table(
  ["Messages in the chat", "µs for each delta"],
  ...LENGTHS.map((length, index) => [figure(length), figure(median(rounds.map((round) => round[index])))]),
);
