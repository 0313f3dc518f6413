import type { ReactNode } from 'react';
import type { InvokeActorResponse } from '#protocol/public';
import { Badge, Card, Notice } from '../../components/index.js';
import { formatBytes, formatMs, plural } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { indented, isJson } from './request-text.js';

export type TimedAnswer = { answer: InvokeActorResponse; tookMs: number };

/** Undefined if the bytes are not UTF-8. */
function textOf({ body, truncated }: InvokeActorResponse): string | undefined {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(body, { stream: truncated });
    return plainText(isJson(text) ? indented(text) : text);
  } catch {
    return undefined;
  }
}

/** Whatever type the actor gives its answer, it is shown as text. */
export function AnswerView({ answer, tookMs }: TimedAnswer): ReactNode {
  const { status, headers, body, truncated, woke } = answer;
  const text = textOf(answer);
  return (
    <Card
      title="Answer"
      actions={
        <>
          <span className="muted">
            {formatMs(tookMs)}
            {woke && ' with its wake'} · {formatBytes(body.length)}
          </span>
          <Badge tone={status >= 400 ? 'bad' : status >= 300 ? 'busy' : 'good'}>{status}</Badge>
        </>
      }
    >
      <div className="stack">
        {truncated && (
          <Notice tone="busy">This is only the start of the answer. Ingress gives all of it.</Notice>
        )}
        {text ? (
          <pre>{text}</pre>
        ) : (
          <p className="muted">{text === '' ? 'The body is empty.' : 'The body is not text.'}</p>
        )}
        <details>
          <summary>{plural(headers.length, 'header')}</summary>
          <pre>{plainText(headers.map(({ name, value }) => `${name}: ${value}`).join('\n'))}</pre>
        </details>
      </div>
    </Card>
  );
}
