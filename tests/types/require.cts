/** In a CommonJS file, a framework has other declarations than in an ES module, and the adapter must use those. */

import { Agent } from "@openai/agents";
import { generateText } from "ai";
import { MaxStepTermination } from "haltwise";
import { withMonitor } from "haltwise/ai-sdk";
import { monitorMiddleware } from "haltwise/langchain";
import { runWithMonitor } from "haltwise/openai-agents";
import { createAgent } from "langchain";

const monitor = new MaxStepTermination(5).start();

createAgent({ model: "openai:gpt-5", middleware: [monitorMiddleware(monitor)] });
generateText(withMonitor(monitor, { model: "openai/gpt-5", prompt: "Go." }));
runWithMonitor(monitor, new Agent({ name: "greeter" }), "Go.");

// @ts-expect-error A condition is not a monitor.
monitorMiddleware(new MaxStepTermination(5));
