import { trace } from '@opentelemetry/api';
import pino from 'pino';

export type Logger = pino.Logger;

const root = pino(
  {
    // A wrong value is refused with the other variables, which takes a working logger.
    level: Object.keys(pino.levels.values).find((level) => level === process.env.TORPOR_LOG_LEVEL) ?? 'info',
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    mixin: () => {
      const span = trace.getActiveSpan()?.spanContext();
      return span ? { traceId: span.traceId, spanId: span.spanId } : {};
    },
  },
  // Synchronous, so that the last lines before an exit are not lost.
  pino.destination({ sync: true }),
);

/** Writes JSON lines to standard output. */
export const loggerFor = (component: string): Logger => root.child({ component });
