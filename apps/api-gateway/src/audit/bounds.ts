import { Injectable, type OnModuleInit } from '@nestjs/common';
import { nanos } from 'nats';
import { Audit } from '#audit';
import { patiently } from '#event-store';
import { readVariables } from '#service-host';

const dayMs = 86_400_000;

/** Gives the audit stream the operator's bounds. A change of them can drop entries, so it is itself recorded. */
@Injectable()
export class AuditBounds implements OnModuleInit {
  constructor(private readonly audit: Audit) {}

  async onModuleInit(): Promise<void> {
    const { TORPOR_AUDIT_MESSAGES: messages, TORPOR_AUDIT_DAYS: days } = readVariables(
      'TORPOR_AUDIT_MESSAGES',
      'TORPOR_AUDIT_DAYS',
    );
    const { stream } = this.audit;
    const bounds = { max_msgs: messages, max_age: nanos(days * dayMs) };
    const { config } = await stream.info();
    if (config.max_msgs === bounds.max_msgs && config.max_age === bounds.max_age) return;
    const metadata = { messages: String(messages), days: String(days) };
    const conclude = await this.audit.begin({ action: 'bound', resource: 'audit', metadata });
    await patiently(() => stream.manager.streams.update(stream.name, bounds));
    await conclude({ outcome: 'success' });
  }
}
