import type { Message } from "haltwise";
import { memo, useState } from "react";
import { chat, useChat } from "./chat";
import { MAX_SECONDS, MAX_STEPS } from "./team";

const SUGGESTIONS = ["Where is order 7?", "Refund order 7.", "Check every order."];

export function App() {
  const { status, messages, draft, approvals, remaining, stop, answer, canContinue, storageError } = useChat();
  const [question, setQuestion] = useState("");
  const isRunning = status === "running";

  function ask() {
    chat.send(question);
    setQuestion("");
  }

  return (
    <>
      <header>
        <h1>Shop chat</h1>
        <Meter label="Steps left" left={remaining.steps} max={MAX_STEPS} />
        <Meter label="Seconds left" left={remaining.seconds} max={MAX_SECONDS} />
      </header>

      <ol aria-label="Messages">
        {/* A `data` message here sums up the clerk's tool results for the writer. */}
        {messages.map((message) => message.type !== "data" && <Line key={message.id} message={message} />)}
        {draft && <Line message={{ source: draft.source, content: `${draft.text}▍` }} />}
      </ol>

      {approvals.map((call) => (
        <fieldset key={call.id}>
          <legend>Allow this?</legend>
          <code>{`${call.name}(${JSON.stringify(call.arguments)})`}</code>
          <Button label="Approve" onClick={() => chat.decide(call.id, true)} />
          <Button label="Deny" onClick={() => chat.decide(call.id, false)} />
        </fieldset>
      ))}

      <output>{stop && `${stop.outcome}: ${stop.reason}`}</output>
      {status === "idle" && answer && <blockquote>{answer}</blockquote>}
      {storageError && <p role="alert">This chat is not being saved. {storageError.message}</p>}

      <form action={ask}>
        <input aria-label="Question" required value={question} onChange={(event) => setQuestion(event.target.value)} />
        <button type="submit" disabled={isRunning}>
          Send
        </button>
        <Button label="Stop" disabled={status === "idle"} onClick={chat.stop} />
        <Button label="Continue" disabled={!canContinue} onClick={chat.continue} />
        <Button label="Clear" onClick={chat.clear} />
      </form>
      <nav aria-label="Suggestions">
        {SUGGESTIONS.map((text) => (
          <Button key={text} label={text} disabled={isRunning} onClick={() => chat.send(text)} />
        ))}
      </nav>
    </>
  );
}

/** Messages keep their identity, so a streamed word renders only the draft again. */
const Line = memo(({ message }: { message: Message }) => (
  <li className={message.source === "user" ? "mine" : undefined}>
    <b>{message.source}</b> {message.content}
    {message.partial && <i> (cut short)</i>}
    {message.calls?.map(({ id, name }) => (
      <code key={id}>{name}</code>
    ))}
    {message.results?.map(({ id, content }) => (
      <samp key={id}>{String(content)}</samp>
    ))}
  </li>
));

function Meter({ label, max, left = max }: { label: string; max: number; left?: number }) {
  return (
    <label>
      {label}: {Math.ceil(left)} <meter max={max} value={left} />
    </label>
  );
}

function Button({ label, ...props }: { label: string; disabled?: boolean; onClick(): void }) {
  return (
    <button type="button" {...props}>
      {label}
    </button>
  );
}
