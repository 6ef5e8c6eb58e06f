/** The state of a chat page, for any UI framework. */

export { Conversation } from "./conversation.js";
export type { ConversationOptions, ConversationSnapshot, ConversationStorage } from "./types.js";
