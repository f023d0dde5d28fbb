/** YAML with its meaning. One test holds the reader to these, and another holds it to kubectl. */
export const YAML_CASES: [string, object][] = [
  ['a: [on, Off, y, N, yes, tRue, "on"]', { a: [true, false, true, false, true, 'tRue', 'on'] }],
  ['a: [0755, 0o17, 0x1F, -0b11, 1_000, +3, 08]', { a: [493, 15, 31, -3, 1000, 3, 8] }],
  ['a: [1.0, 1e3, .5, -2.5E-1, 1.2.3, 1e999]', { a: [1, 1000, 0.5, -0.25, '1.2.3', '1e999'] }],
  ['a: [9007199254740993, -9223372036854775808]', { a: [9007199254740993n, -9223372036854775808n] }],
  ['a: 2024-01-01\nb: 1:30\nc: =', { a: '2024-01-01', b: '1:30', c: '=' }],
  ['a:\nb: ~\nc: Null\nd: "null"\ne: ""', { a: null, b: null, c: null, d: 'null', e: '' }],
  ['a: [!!str 1, !!int "2", !!binary aGk=, !Ref 3]', { a: ['1', 2, 'hi', '3'] }],
  ['a: {on: 1, 0x10: 2, 1.5: 3}', { a: { true: 1, 16: 2, '1.5': 3 } }],
  ['a: 1\na: 2', { a: 2 }],
  ['a: &x {b: 1}\nc: *x', { a: { b: 1 }, c: { b: 1 } }],
  ['a: {<<: [{b: 1}, {b: 2, c: 2}], c: 3}', { a: { b: 1, c: 3 } }],
  ['a: {b: 1, <<: {b: 2}, "<<": 3}', { a: { b: 2, '<<': 3 } }],
  ['a: |\n  --- x\n  {{ y }}\nb: >-\n  p\n  q', { a: '--- x\n{{ y }}\n', b: 'p q' }],
];

export const AWKWARD_STRINGS = [
  ...'on y ~ null 0755 0o7 0X1f 1_0 1__ 1e3 +.5 08 .inf .NaN 1:30 2024-01-01 << = --- ... - ? # *a'.split(
    ' ',
  ),
  ...['', ' ', ' a\nb', 'a\n', 'a\n\n', '\n', 'a\r\nb', 'a \nb', '\ta', 'a\n---\nb', 'a: b', 'a #b'],
  ...['\u007f', '\u0085', 'a\u2028b', '\ufeff', '\u001b[2J', '\u0000', '😀'],
];
