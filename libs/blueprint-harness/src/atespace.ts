import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import {
  configMapPart,
  type Identity,
  type Member,
  memberPart,
  type Observed,
  type Ownable,
  type Part,
  preconditionFailed,
  present,
  type Ref,
  type ResourceRecord,
  type Step,
  secretPart,
  splitId,
  stackParts,
} from '#domain';
import * as pb from '#protocol';
import { ActorState, StackAction } from '#protocol';

type Values = Record<string, string>;

/** An atespace whose resources are only records, with its own clock. It stands in for a stack's operators. */
export class SimulatedAtespace implements Observed {
  readonly found = new Map(stackParts.map((part) => [part, new Map<string, Ownable>()]));
  readonly templates = new Map<string, pb.TemplateRecord>();
  readonly stacks = new Map<string, pb.StackRecord>();
  nowMs = 0;
  private made = 0;

  constructor(readonly name: string) {}

  get members(): Map<string, pb.ActorRecord> {
    return this.all(memberPart) as Map<string, pb.ActorRecord>;
  }

  all(part: Part): Map<string, Ownable> {
    return present(this.found.get(part));
  }

  /** Empty for a kind that it does not know. */
  ofKind(kind: string): Map<string, ResourceRecord> {
    const part = stackParts.find((each) => each.kind.name === kind);
    return part ? this.all(part) : kind === 'stack' ? this.stacks : new Map();
  }

  find(id: string): ResourceRecord | undefined {
    const { kind, name } = splitId(id);
    return this.ofKind(kind).get(name);
  }

  /** Every template exists, with its golden snapshot, and can take the place of any other. */
  templateUid(ref: Ref): string {
    const uid = `${ref.atespace}/${ref.name}`;
    const template = { metadata: { ...ref, uid }, spec: {}, golden: { goldenTag: ref } };
    this.templates.set(uid, create(pb.TemplateRecordSchema, template));
    return uid;
  }

  metadataFor(name: string): pb.ResourceMetadata {
    // Only their order matters.
    const createTime = timestampFromMs(++this.made);
    return create(pb.ResourceMetadataSchema, {
      atespace: this.name,
      name,
      uid: `${this.made}`,
      createTime,
    });
  }

  /** Makes it, or changes some of its fields. One that exists keeps its owner. */
  put(part: Part, name: string, content: object, stack?: pb.StackLink): void {
    const old = this.all(part).get(name) ?? { metadata: this.metadataFor(name), stack };
    this.all(part).set(name, { ...old, ...content } as Ownable);
  }

  /** The same values make no new version. */
  putValues(part: Part, name: string, values: Values, stack?: pb.StackLink): void {
    const old = this.all(part).get(name) as pb.ValueSetRecord | undefined;
    const entriesOf = (each: Values): string => JSON.stringify(Object.entries(each).sort());
    if (old && entriesOf(this.valuesOf(part, name)) === entriesOf(values)) return;
    const version = {
      keys: Object.keys(values).sort(),
      version: (old?.versions[0]?.version?.version ?? 0n) + 1n,
    };
    // A blueprint is told a record's `data`, which a secret's values must so not be.
    const content = { [part === secretPart ? 'values' : 'data']: { ...values }, versions: [{ version }] };
    this.put(part, name, content, stack);
  }

  valuesOf(part: Part, name: string): Values {
    const record = this.all(part).get(name) as { values?: Values; data?: Values } | undefined;
    return { ...(record?.values ?? record?.data) };
  }

  /** The secrets in it must have their full names. */
  filledIn({ pieces }: pb.SecretText): string {
    const textOf = ({ piece }: pb.TextPiece): string => {
      if (piece.case !== 'secret') return piece.value ?? '';
      const { name, key } = piece.value;
      const values = this.valuesOf(secretPart, name);
      if (Object.hasOwn(values, key)) return present(values[key]);
      throw preconditionFailed('NO_SUCH_KEY', `The secret "${name}" has no key "${key}".`);
    };
    return pieces.map(textOf).join('');
  }

  /** Does to the records what the step's operator would do to the resource. */
  take({ action, part, name, wanted, found }: Step, owner: Identity): void {
    if (action === StackAction.DELETE || action === StackAction.CREATE) this.all(part).delete(name);
    if (!wanted) return;
    const link = create(pb.StackLinkSchema, { name: owner.name, uid: owner.uid, ...wanted.place });
    if (part === secretPart) {
      const old = this.valuesOf(part, name);
      const { generate } = wanted.body as pb.StackSecret;
      const values = generate.map((key) => [key, Object.hasOwn(old, key) ? old[key] : `<${name}/${key}>`]);
      this.putValues(part, name, Object.fromEntries(values), link);
    } else if (part === configMapPart) {
      this.putValues(part, name, (wanted.body as pb.StackConfigMap).data, link);
    } else if (part === memberPart) {
      this.put(part, name, memberAfter(action, wanted.body as Member, found as pb.ActorRecord, this), link);
    } else {
      this.put(part, name, { spec: wanted.body }, link);
    }
  }
}

function memberAfter(
  action: StackAction,
  { template, config }: Member,
  old: pb.ActorRecord,
  { templates }: Observed,
): Partial<pb.ActorRecord> {
  const afresh = { state: ActorState.SUSPENDED, crash: undefined };
  if (action === StackAction.RECOVER) return { ...afresh, setbacks: old.setbacks + 1 };
  const { labels, settings, egress } = config;
  const configured = {
    template: {
      ...present(templates.get(template.uid)?.spec),
      metadata: create(pb.ResourceMetadataSchema, template),
    },
    ...{ labels, settings },
    egressPolicy: egress && create(pb.EgressPolicySchema, { rules: egress.rules }),
  };
  if (action === StackAction.UPDATE) return configured;
  const isNew = action === StackAction.CREATE;
  return {
    ...configured,
    ...afresh,
    ...(isNew ? { epoch: 0, setbacks: 0 } : { setbacks: old.setbacks + 1 }),
  };
}
