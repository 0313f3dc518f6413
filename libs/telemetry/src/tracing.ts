import { context, propagation, ROOT_CONTEXT, SpanStatusCode, TraceFlags, trace } from '@opentelemetry/api';
import { messageOf } from '#errors';

const tracer = trace.getTracer('torpor');

/** Runs work in a span below the current one. */
export function traced<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  return tracer.startActiveSpan(name, async (span) => {
    try {
      return await work();
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}

/** Runs work in a span that continues another process's trace, or starts one. */
export function tracedFrom<Result>(
  traceparent: string | undefined,
  name: string,
  work: () => Promise<Result>,
): Promise<Result> {
  return context.with(propagation.extract(ROOT_CONTEXT, { traceparent }), () => traced(name, work));
}

/** The W3C header that continues the current trace; empty outside one. */
export function currentTraceparent(): string {
  const carrier: { traceparent?: string } = {};
  propagation.inject(context.active(), carrier);
  return carrier.traceparent ?? '';
}

/** Runs work of which no span is kept, such as a health check that would make a trace every few seconds. */
export function untraced<Result>(work: () => Result): Result {
  const unsampled = { traceId: '1'.repeat(32), spanId: '1'.repeat(16), traceFlags: TraceFlags.NONE };
  return context.with(trace.setSpanContext(ROOT_CONTEXT, unsampled), work);
}
