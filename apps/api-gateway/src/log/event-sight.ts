import { allows, type Permission, resourceOfKind } from '#access';
import type { Access } from '#authentication';
import { atespaceKind, globalRef, present } from '#domain';
import { commitJsonOf, type EventLog, type LogEntry, parseSubject, subjectOf } from '#event-store';

function permissionFor({ subject }: LogEntry): Permission {
  const { kind, ref } = parseSubject(subject);
  const atespace = kind === atespaceKind.name ? ref.name : ref.atespace;
  return { verb: 'watch', resource: resourceOfKind(kind), atespace };
}

/** Which messages of the log one caller may see. A tenant sees none of an earlier atespace of the same name. */
export class EventSight {
  private readonly beginnings = new Map<string, number>();

  constructor(
    private readonly access: Access,
    private readonly log: EventLog,
  ) {}

  async visible(entries: LogEntry[]): Promise<LogEntry[]> {
    // Read after the entries were, so an atespace that is still the caller's was so for all that they say.
    const access = this.access.afresh();
    const visible: LogEntry[] = [];
    for (const entry of entries) {
      const permission = permissionFor(entry);
      const isVisible =
        allows(access.caller.grants, permission) ||
        ((await access.may(permission)) &&
          entry.sequence > (await this.endOfForerunner(present(permission.atespace), access)));
      if (isVisible) visible.push(entry);
    }
    return visible;
  }

  private async endOfForerunner(atespace: string, access: Access): Promise<number> {
    const known = this.beginnings.get(atespace);
    if (known !== undefined) return known;
    const uid = await access.uidOf(atespace);
    let end = 0;
    for (;;) {
      const entry = await this.log.next(end, subjectOf(atespaceKind, globalRef(atespace)));
      if (!entry || commitJsonOf(entry).uid === uid) break;
      end = entry.sequence;
    }
    this.beginnings.set(atespace, end);
    return end;
  }
}
