import { expect, test } from 'vitest';
import { normalizeArguments } from '../../controller/cli/arguments.ts';

test.for([
  ['status widgets -o=json', 'status widgets -ojson'],
  ['--context prod status widgets', 'status --context prod widgets'],
  ['--as=ann --as-group ops cutover widgets -- shop', 'cutover --as=ann --as-group ops widgets -- shop'],
  ['--context status diff', 'diff --context status'],
  ['--context', '--context'],
  ['--ask status', '--ask status'],
])('"%s" is read as "%s"', ([given, expected]) => {
  expect(normalizeArguments(given!.split(' ')).join(' ')).toBe(expected);
});
