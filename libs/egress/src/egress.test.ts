import { create } from '@bufbuild/protobuf';
import { EgressRuleSchema } from '#protocol';
import {
  AddressRule,
  headerValueOf,
  hostnameOfAuthority,
  isInjectable,
  isRange,
  parseSecretUri,
  RuleSet,
} from './index.js';

describe('the deciding rule', () => {
  const rule = (kind, hostname, ports) =>
    create(EgressRuleSchema, {
      [kind]: { hostnames: [hostname], ports: ports === 'all' ? { all: {} } : { numbers: ports } },
    });
  const rules = [
    rule('https', 'api.a.test', [443]),
    rule('tlsPassthrough', 'api.a.test', 'all'),
    rule('https', '*.a.test', [8443]),
    rule('http', '*.a.test', 'all'),
    rule('https', '*', [443]),
  ];

  it.each([
    ['api.a.test', 443, 0],
    ['api.a.test', 8443, 1],
    ['www.a.test', 8443, 2],
    ['www.a.test', 443, 3],
    ['a.test', 443, 4],
    ['x.y.a.test', 443, 4],
    ['single', 443, 4],
    ['a.test', 80, undefined],
    ['x.y.a.test', 80, undefined],
    ['evila.test', 80, undefined],
  ])('for %s:%d is rule %s, in any order', (hostname, port, index) => {
    const expected = index === undefined ? undefined : new RuleSet(rules).rules[index];
    expect(new RuleSet(rules).deciding({ hostname, port })).toEqual(expected);
    expect(new RuleSet(rules.toReversed()).deciding({ hostname, port })).toEqual(expected);
  });

  it('allows its own protocol alone', () => {
    const destination = { hostname: 'api.a.test', port: 443 };
    expect(new RuleSet(rules).objectionTo('https', destination)).toBeUndefined();
    expect(new RuleSet(rules).objectionTo('http', destination)).toMatch(/allows https, not http/);
    expect(new RuleSet([]).objectionTo('https', destination)).toMatch(/has no egress rules/);
  });
});

it('takes only DNS names for authorities', () => {
  expect(['A.Test', 'a.test.', 'a.test:8080'].map(hostnameOfAuthority)).toEqual(Array(3).fill('a.test'));
  const others = [
    '',
    '*',
    '*.a.test',
    '1.2.3.4',
    '0x7f000001',
    '[::1]',
    'a.test@b.test',
    'a..test',
    'a.test/x',
  ];
  for (const other of [...others, 'a.test\n', '\u212a.test', `${'a'.repeat(64)}.test`])
    expect(hostnameOfAuthority(other)).toBeUndefined();
});

describe('the address rule', () => {
  it.each(
    Object.entries({
      loopback: ['127.0.0.1', '127.255.0.9', '::1', '0:0:0:0:0:0:0:1', '::ffff:127.0.0.1', '::FFFF:7f00:1'],
      private: ['10.0.0.1', '172.31.255.255', '192.168.0.1', '100.64.0.1', 'fd00::1', '64:ff9b::a00:1'],
      'link-local': ['169.254.1.1', 'fe80::1', '::ffff:169.254.1.1'],
      unspecified: ['0.0.0.0', '::', '::ffff:0.0.0.0'],
      multicast: ['224.0.0.1', 'ff02::1'],
      reserved: ['255.255.255.255', '198.18.0.1', '::127.0.0.1', '2002:7f00:1::', '2001::1', '64:ff9b::1'],
      malformed: ['', 'a.test', '127.1', '010.0.0.1', 'fe80::1%eth0'],
    }),
  )('refuses %s addresses', (kind, addresses) => {
    expect(addresses.map((each) => new AddressRule().refusalOf(each))).toEqual(addresses.map(() => kind));
  });

  it('lets public addresses pass', () => {
    for (const address of [
      '172.32.0.1',
      '100.128.0.1',
      '11.0.0.1',
      '2a00::1',
      '::ffff:11.0.0.1',
      '64:ff9b::b00:1',
    ])
      expect(new AddressRule().refusalOf(address)).toBeUndefined();
  });

  it('lets pass what the operator allows, and no more', () => {
    const rule = new AddressRule(['10.1.0.0/16', '127.0.0.1', '::/0']);
    const verdicts = ['10.1.2.3', '::ffff:10.1.2.3', 'fd00::1', '10.2.0.1', '127.0.0.2', '::ffff:10.2.0.1'];
    expect(verdicts.map((each) => rule.refusalOf(each) ?? 'ok').join()).toBe(
      'ok,ok,ok,private,loopback,private',
    );
    expect(['10.0.0.0/33', '10.0.0/8', '::/129', '10.0.0.0/'].filter(isRange)).toEqual([]);
  });
});

describe('credentials', () => {
  it('have one form of URI', () => {
    expect(parseSecretUri('ate-secret://torpor/llm/api.key')).toEqual({ name: 'llm', key: 'api.key' });
    for (const uri of [
      'ate-secret://other/llm/key',
      'ate-secret://torpor/shop/llm/key',
      'ate-secret://torpor/*/k',
    ])
      expect(parseSecretUri(uri)).toBeUndefined();
  });

  it('go in no header that routes, frames or overrides', () => {
    const steering = ['Host', 'Content-Length', 'Forwarded', 'X_Forwarded_Host', 'X-HTTP-Method-Override'];
    expect([...steering, 'Authorization', 'x_api_key'].filter(isInjectable)).toEqual([
      'Authorization',
      'x_api_key',
    ]);
  });

  it('read the same however their file was saved', () => {
    const utf16 = () => Buffer.from('\ufeffkey\r\n', 'utf16le');
    for (const saved of [Buffer.from('key\n'), Buffer.from('\ufeffkey\r\n'), utf16(), utf16().swap16()])
      expect(headerValueOf('Bearer ', saved)).toBe('Bearer key');
  });

  it('are refused unless they make one header', () => {
    for (const value of ['a\r\nHost: b', 'a\nb', 'a\0', '', 'é', 'a'.repeat(9000)])
      expect(headerValueOf('Bearer ', Buffer.from(value))).toBeUndefined();
  });
});
