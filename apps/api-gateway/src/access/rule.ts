import type { DescMethod, DescService, Message, MessageShape } from '@bufbuild/protobuf';
import type { Permission, Resource, Verb } from '#access';
import type { Access } from '#authentication';
import type { Resources } from '#event-store';
import type { Catalog } from '#projections';

/** `filtered` is met by the right in any atespace, and makes those the scope of the call. */
export type Need = Permission & { filtered?: boolean };

/** A rule that reads stored state must not fail by it before the caller is known to have a right to it. */
export type RuleContext = { access: Access; resources: Resources; catalog: Catalog };

/**
 * What a method asks of its caller. A function is given the admitted request (of a stream, the first), and
 * yields all that is needed; a caller is denied if that is nothing.
 */
export type Rule<Request = Message> =
  | 'no credential'
  | 'any user'
  | 'node agent'
  | ((request: Request, context: RuleContext) => Needs | Promise<Needs>);

type Needs = Need | Need[] | 'any user';

export type ServiceRules = Map<DescMethod, Rule>;

/** Does not compile unless every method of the service has a rule. */
export const rulesFor = <Service extends DescService>(
  service: Service,
  rules: { [Name in keyof Service['method']]: Rule<MessageShape<Service['method'][Name]['input']>> },
): ServiceRules => new Map(service.methods.map((method) => [method, rules[method.localName] as Rule]));

type Placed = { atespace: string } | undefined;

/** The verb in the atespace of `target`. Without one, the verb everywhere or on a global thing. */
export const need = (verb: Verb, resource: Resource, target?: Placed): Need => ({
  verb,
  resource,
  atespace: target?.atespace,
});

/** For a list or stream of one atespace, or else of all that the caller may see. `paged` keeps to that. */
export const needWhereVisible = (verb: Verb, resource: Resource, target?: Placed): Need => ({
  ...need(verb, resource, target),
  filtered: !target?.atespace,
});

/** For a reference from `user` to `used`, which is free within one atespace. */
export const needToUse = (resource: Resource, used: Placed, user: Placed): Need[] =>
  used && used.atespace !== user?.atespace ? [need('use', resource, used)] : [];
