import { describe, expect, test } from 'vitest';
import { LAST_APPLIED } from '../../controller/api/object.ts';
import {
  compute,
  drop,
  move,
  NEW,
  OLD,
  rollBack,
  rulesFor,
  set,
  targetsOf,
  widget,
} from '../support/rules.ts';

const object = (properties) => ({ type: 'object', properties });
const specSchemas = (schemas) => ({
  kinds: ({ apiVersion }) => ({
    namespaced: true,
    schema: schemas[apiVersion] && object({ spec: object(schemas[apiVersion]) }),
  }),
});
const withSpec = (spec) => (target) => void (target.spec = spec);
const paths = ({ findings }) => findings.map((finding) => finding.path);

const perPort = [move('spec.l[*].num', 'spec.l[*].number'), drop('spec.l[*].old')];
const [http, dns] = [
  { num: 80, p: 'TCP', old: 'h' },
  { num: 53, p: 'UDP', old: 'd' },
];
const tcpOnly = [move('spec.l[*].num', 'spec.l[*].number', "item.p == 'TCP'")];
const byType = [
  move('spec.a', 'spec.x', "self.spec.t == 'a'"),
  move('spec.b', 'spec.x', "self.spec.t == 'b'"),
];

describe('edits that come back', () => {
  test.each([
    [
      'a moved value',
      [move('spec.a', 'spec.b.c'), drop('spec.d')],
      { a: 1, d: 1 },
      { b: { c: 2 } },
      { a: 2, d: 1 },
    ],
    ['an added value', [move('spec.a', 'spec.b.c')], {}, { b: { c: 2 } }, { a: 2 }],
    ['a removed value', [move('spec.a', 'spec.b.c')], { a: 1 }, {}, {}],
    ['a removed value that leaves a husk', [move('spec.a', 'spec.b.c')], { a: 1 }, { b: {} }, {}],
    ['a value that was never moved', [move('spec.a', 'spec.b')], { b: 1 }, { b: 2 }, { b: 2 }],
    ['a field inside its old self', [move('spec', 'spec.c')], { a: 1 }, { c: { a: 2 } }, { a: 2 }],
    [
      'an element that was taken',
      [move('spec.l[0]', 'spec.a')],
      { l: [1, 2] },
      { a: 3, l: [2] },
      { l: [3, 2] },
    ],
    [
      'wrapped elements',
      [move('spec.l[*]', 'spec.l[*].v')],
      { l: [1] },
      { l: [{ v: 2 }, { v: 1 }] },
      { l: [2, 1] },
    ],
    [
      'a reordered list',
      perPort,
      { l: [http, dns] },
      {
        l: [
          { number: 53, p: 'UDP' },
          { number: 80, p: 'TCP' },
        ],
      },
      { l: [dns, http] },
    ],
    ['a shortened list', perPort, { l: [http, dns] }, { l: [{ number: 53, p: 'UDP' }] }, { l: [dns] }],
    [
      'a list with an element added and one edited',
      perPort,
      { l: [http, dns] },
      {
        l: [
          { number: 9, p: 'SCTP' },
          { number: 54, p: 'UDP' },
        ],
      },
      {
        l: [
          { ...http, num: 9, p: 'SCTP' },
          { ...dns, num: 54 },
        ],
      },
    ],
    [
      'a named element that replaces another',
      perPort,
      {
        l: [
          { name: 'a', ...http },
          { name: 'b', ...dns },
        ],
      },
      {
        l: [
          { name: 'b', number: 1, p: 'X' },
          { name: 'c', number: 80, p: 'TCP' },
        ],
      },
      {
        l: [
          { name: 'b', num: 1, p: 'X', old: 'd' },
          { name: 'c', num: 80, p: 'TCP' },
        ],
      },
    ],
    [
      'a filtered list',
      [drop('spec.l[*]', 'item < 0')],
      { l: [-1, 1, -2] },
      { l: [1, 2] },
      { l: [-1, 1, -2, 2] },
    ],
    [
      'new elements under a when',
      tcpOnly,
      { l: [] },
      {
        l: [
          { number: 1, p: 'TCP' },
          { number: 2, p: 'UDP' },
        ],
      },
      {
        l: [
          { num: 1, p: 'TCP' },
          { number: 2, p: 'UDP' },
        ],
      },
    ],
    ['an edit that turns a when', byType, { t: 'a', a: 1 }, { t: 'b', x: 2 }, { t: 'b', b: 2 }],
    [
      'a new element with a constant',
      [set('spec.l[*].k', 1)],
      { l: [] },
      { l: [{ a: 1, k: 1 }] },
      { l: [{ a: 1 }] },
    ],
    ['a default that was overridden', [set('spec.a', 1, '!has(self.spec.a)')], {}, { a: 2 }, { a: 2 }],
    [
      'an input together with what follows from it',
      [compute('spec.b', 'self.spec.a * 2')],
      { a: 1 },
      { a: 2, b: 4 },
      { a: 2 },
    ],
  ])('%s', (_name, transform, spec, edited, expected) => {
    expect(rollBack(rulesFor({ transform }), widget(spec), withSpec(edited))).toEqual({
      source: widget(expected),
      findings: [],
      pending: [],
    });
  });

  test('labels go back under their old keys, and the rest of the metadata stays', () => {
    const source = widget({}, { metadata: { uid: 'u', labels: { 'a.io/x': '1', 'b.io/own': '1' } } });
    const back = rollBack(rulesFor({}, { rename: { keys: { 'a.io': 'b.io' } } }), source, ({ metadata }) => {
      metadata.labels = { 'b.io/own': '2', 'b.io/new': '3' };
    });
    expect(back.source.metadata).toEqual({
      ...source.metadata,
      labels: { 'b.io/own': '2', 'a.io/new': '3' },
    });
  });

  test('what kubectl recorded on the target goes back as an old manifest', () => {
    const applied = (manifest) => ({ annotations: { [LAST_APPLIED]: JSON.stringify(manifest) } });
    const source = widget({ a: 1 }, { metadata: applied(widget({ a: 1 })) });
    const back = rollBack(rulesFor({ transform: [move('spec.a', 'spec.b')] }), source, (target) => {
      target.spec.b = 2;
      Object.assign(target.metadata, applied({ ...widget({ b: 2 }), apiVersion: NEW }));
    });
    expect(JSON.parse(back.source.metadata.annotations[LAST_APPLIED])).toMatchObject(widget({ a: 2 }));
  });

  test('status goes back as far as it can, and is never a finding', () => {
    const transform = [
      move('status.up', 'status.ready'),
      set('status.v', 2),
      compute('spec.was', 'self.status.up'),
    ];
    const back = rollBack(rulesFor({ transform }), widget({}, { status: { up: 1 } }), (target) => {
      target.status = { ready: 3, v: 9 };
      target.spec.a = 1;
    });
    expect(back).toMatchObject({ findings: [], source: { spec: { a: 1 } } });
    expect(back.source.status).toEqual({ up: 3 });
  });
});

describe('edits that do not come back', () => {
  const transform = [compute('spec.url', "'http://' + self.spec.host"), drop('spec.host')];
  const source = widget({ host: 'a', size: 1 });

  test('an edit to a computed field is named, while the others are still carried', () => {
    const back = rollBack(rulesFor({ transform }), source, withSpec({ url: 'http://b', size: 2 }));
    expect(back.findings).toMatchObject([
      {
        object: 'Widget.new.example.com shop/web',
        reason: 'Irreversible',
        path: 'spec.url',
        actual: '"http://b"',
      },
    ]);
    expect(back.source).toEqual(widget({ host: 'a', size: 2 }));
  });

  test('a reverse step carries it back, if the result holds going forward', () => {
    const rules = rulesFor({ transform, reverse: [compute('spec.host', 'target.spec.url.substring(7)')] });
    expect(rollBack(rules, source, withSpec({ url: 'http://b' }))).toMatchObject({
      source: widget({ host: 'b' }),
      findings: [],
    });
    expect(paths(rollBack(rules, source, withSpec({ url: 'https://b' })))).toEqual(['spec.url']);
    expect(rollBack(rules, source, withSpec({})).findings[0].message).toContain('No such key: url');
  });

  test('a lossy reverse step leaves alone what was not edited', () => {
    const rules = rulesFor({
      transform: [compute('spec.host', 'self.spec.host.lowerAscii()')],
      reverse: [compute('spec.host', 'target.spec.host')],
    });
    const back = rollBack(rules, widget({ host: 'A' }), (target) => (target.spec.size = 2));
    expect(back.source).toEqual(widget({ host: 'A', size: 2 }));
  });

  test("a field that the source's schema lacks is lost only if a reverse drop says so", () => {
    const kinds = specSchemas({ [OLD]: { a: object({ x: {} }) } });
    const run = (reverse?) =>
      rollBack(
        rulesFor({ transform: [move('spec.a', 'spec.b')], reverse }, kinds),
        widget({ a: { x: 1 } }),
        withSpec({ b: { x: 2, y: 1 } }),
      );
    expect(run().findings).toMatchObject([
      { path: 'spec.b.y', fix: expect.stringMatching(/reverse: - drop: spec\.a\.y$/) },
    ]);
    expect(paths(run([drop('spec.a.y', 'target.spec.b.y == 0')]))).toEqual(['spec.b.y']);
    expect(paths(run([drop('spec.a.y', 'target.spec.b.y == 1')]))).toEqual([]);
    expect(run([drop('spec.a.y')])).toEqual({ source: widget({ a: { x: 2 } }), findings: [], pending: [] });
  });

  test('an accepted default is no edit, but another value there is', () => {
    const schemas = {
      [OLD]: { l: { items: object({ a: {} }) } },
      [NEW]: { mode: { default: 'm' }, l: { items: object({ p: { default: 'TCP' } }) } },
    };
    const rules = rulesFor({ acceptDefaults: ['spec.mode', 'spec.l[*].p'] }, specSchemas(schemas));
    const edited = {
      mode: 'm',
      l: [
        { a: 2, p: 'TCP' },
        { a: 1, p: 'TCP' },
      ],
    };
    const base = widget({ l: [{ a: 1 }] });
    expect(rollBack(rules, base, withSpec(edited))).toMatchObject({
      source: widget({ l: [{ a: 2 }, { a: 1 }] }),
      findings: [],
    });
    expect(paths(rollBack(rules, base, withSpec({ ...edited, mode: 'other' })))).toEqual(['spec.mode']);
  });

  test('an edit that would route the source elsewhere is refused', () => {
    const back = rollBack(rulesFor({ when: 'self.spec.size == 1' }), source, withSpec({ size: 2 }));
    expect(back.findings).toMatchObject([{ message: expect.stringContaining('no longer give this object') }]);
  });
});

describe('a split', () => {
  const split = (reverse?) =>
    rulesFor([
      { transform: [drop('spec.db'), compute('spec.peers', 'self.spec.db.size - 1')], reverse },
      { kind: 'Database', transform: [move('spec.version', 'spec.db.version'), move('spec.db', 'spec')] },
    ]);
  const source = widget({ version: 1, size: 1, db: { size: 3, disk: 1 } });

  test('edits to both halves land in the one source', () => {
    const back = rollBack(split(), source, (main, db) => {
      Object.assign(main.spec, { size: 2, version: 2 });
      Object.assign(db.spec, { disk: 9, version: 2 });
    });
    expect(back).toEqual({
      source: widget({ version: 2, size: 2, db: { size: 3, disk: 9 } }),
      findings: [],
      pending: [],
    });
  });

  test('edits that contradict each other are a finding', () => {
    const back = rollBack(split(), source, (main, db) => ([main.spec.version, db.spec.version] = [2, 3]));
    expect(back.findings).toMatchObject([
      { object: 'Database.new.example.com shop/web', path: 'spec.version' },
    ]);
  });

  test('a stale computed field is named with the value that it needs, unless it is declared', () => {
    const grow = (_main, db) => (db.spec.size = 5);
    expect(rollBack(split(), source, grow).findings).toMatchObject([
      {
        path: 'spec.peers',
        expected: '4',
        actual: '2',
        fix: expect.stringContaining('give it the expected value'),
      },
    ]);
    expect(rollBack(split([drop('spec.peers')]), source, grow)).toMatchObject({
      findings: [],
      source: { spec: { db: { size: 5 } } },
    });
  });

  test('a missing target counts as unedited', () => {
    const [, db] = targetsOf(split(), source);
    expect(split().reverse(source, [db])).toEqual({ source, findings: [], pending: [] });
  });

  test('targets of forEach go back into their own items', () => {
    const rules = rulesFor({
      forEach: 'self.spec.l',
      name: 'item.name',
      transform: [compute('spec', "{'image': item.image}")],
      reverse: [compute('spec.l[*].image', 'target.spec.image', 'item.name == each.name')],
    });
    const list = (...images) => widget({ l: images.map((image, index) => ({ name: `c${index}`, image })) });
    const back = rollBack(
      rules,
      list('a', 'b', 'c'),
      (first, _second, third) => ([first.spec.image, third.spec.image] = ['x', 'z']),
    );
    expect(back).toEqual({ source: list('x', 'b', 'z'), findings: [], pending: [] });
  });
});

describe('a webhook', () => {
  const convert = ({ object: { spec, ...rest }, desiredAPIVersion }) => ({
    ...rest,
    apiVersion: desiredAPIVersion,
    spec: desiredAPIVersion === OLD ? { size: spec.replicas } : { replicas: spec.size },
  });
  function settle(run, replies = new Map()) {
    const result = run(replies);
    for (const call of result.pending) replies.set(call.id, convert(call));
    return result.pending.length > 0 ? settle(run, replies) : { ...result, calls: replies.size };
  }
  const through = (drops?) => rulesFor({ webhook: { url: 'https://127.0.0.1/convert', drops } });
  const source = widget({ size: 1, legacy: true });

  test('the outputs are unknown until it has answered', () => {
    expect(through().forward(source)).toMatchObject({
      complete: false,
      findings: [],
      pending: [{ desiredAPIVersion: 'old.example.com/v2', object: source }],
    });
  });

  test('a field that does not survive the round trip must be declared', () => {
    expect(settle((replies) => through().forward(source, replies)).findings).toMatchObject([
      {
        reason: 'FieldLost',
        path: 'spec.legacy',
        fix: expect.stringContaining('webhook.drops: - spec.legacy'),
      },
    ]);
    expect(settle((replies) => through(['spec.legacy']).forward(source, replies))).toMatchObject({
      findings: [],
      outputs: [{ object: { apiVersion: NEW, spec: { replicas: 1 } } }],
    });
  });

  test('edits come back through it, and dropped fields from the base', () => {
    const target = (spec) => [{ ...widget(spec), apiVersion: NEW }];
    const back = (drops, spec) => settle((replies) => through(drops).reverse(source, target(spec), replies));
    expect(back(['spec.legacy'], { replicas: 2 })).toMatchObject({
      source: widget({ size: 2, legacy: true }),
      findings: [],
    });
    expect(paths(back(['spec.legacy'], { replicas: 2, extra: 1 }))).toEqual(['spec.extra']);
    expect(back(['*'], { replicas: 2 })).toMatchObject({ calls: 1, findings: [{ path: 'spec.replicas' }] });
  });
});
