import type { Meter } from '@opentelemetry/api';
import { MeterProvider } from '@opentelemetry/sdk-metrics';

/** Made as this module loads: an instrument from the global API would stay mute if it came before the SDK. */
const provider = new MeterProvider();

export const meter: Meter = provider.getMeter('torpor');
