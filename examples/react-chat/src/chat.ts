import { Conversation } from "haltwise/conversation";
import { useSyncExternalStore } from "react";
import { team } from "./team";

export const chat = new Conversation(team, { storage: localStorage, key: "shop-chat" });
export const useChat = () => useSyncExternalStore(chat.subscribe, chat.getSnapshot);
