import { createClient } from '@connectrpc/connect';
import { useMutation } from '@tanstack/react-query';
import { Send } from 'lucide-react';
import { type ReactNode, useId } from 'react';
import { InvokeService } from '#protocol/public';
import { transport } from '../../api/client.js';
import { messageOf } from '../../api/failures.js';
import { Button, Card, Empty, Loading, Notice } from '../../components/index.js';
import type { Ref } from '../../format.js';
import { AnswerView, type TimedAnswer } from './answer-view.js';
import { requestOf } from './request-text.js';
import './request.css';

const client = createClient(InvokeService, transport);
const methods = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'HEAD', 'OPTIONS'];

export function RequestForm({ actor }: { actor: Ref }): ReactNode {
  const { mutate, data, error, isPending, isIdle } = useMutation({
    async mutationFn(form: FormData): Promise<TimedAnswer> {
      const request = requestOf((name) => String(form.get(name) ?? ''));
      const start = performance.now();
      const answer = await client.invokeActor({ actor, ...request });
      return { answer, tookMs: performance.now() - start };
    },
  });
  return (
    <div className="exchange">
      <Card title="Request">
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            mutate(new FormData(event.currentTarget));
          }}
        >
          <div className="request-line">
            <select name="method" aria-label="Method">
              {methods.map((method) => (
                <option key={method}>{method}</option>
              ))}
            </select>
            <input name="path" aria-label="Path" defaultValue="/" autoComplete="off" spellCheck={false} />
            <Button type="submit" variant="primary" icon={Send} busy={isPending}>
              Send
            </Button>
          </div>
          <TextArea label="Headers" name="headers" rows={3} hint="One NAME: VALUE on each line." />
          <TextArea
            label="Body"
            name="body"
            rows={8}
            hint="Without a content-type, it goes as JSON if it is that, and else as text."
          />
        </form>
      </Card>
      <div aria-live="polite">
        {data ? (
          <AnswerView {...data} />
        ) : (
          <Card title="Answer" flush>
            {isPending && <Loading />}
            {error && <Notice>{messageOf(error)}</Notice>}
            {isIdle && (
              <Empty icon={Send} title="Nothing sent yet">
                A request wakes the actor, and goes to the port in its settings.
              </Empty>
            )}
          </Card>
        )}
      </div>
    </div>
  );
}

function TextArea({
  label,
  hint,
  ...area
}: {
  label: string;
  hint: string;
  name: string;
  rows: number;
}): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea id={id} aria-describedby={`${id}-hint`} spellCheck={false} {...area} />
      <small id={`${id}-hint`}>{hint}</small>
    </div>
  );
}
