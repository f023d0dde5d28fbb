import { Environment } from '@marcbachmann/cel-js';
import { current } from './evaluation.ts';
import { addresses } from './functions/addresses.ts';
import { collections } from './functions/collections.ts';
import { conversions, int64 } from './functions/conversions.ts';
import { extend } from './functions/extend.ts';
import { operators } from './functions/operators.ts';
import { patterns } from './functions/patterns.ts';
import { quantities } from './functions/quantities.ts';
import { strings } from './functions/strings.ts';
import { time } from './functions/time.ts';
import type { Extension } from './functions/types.ts';
import { urls } from './functions/urls.ts';
import { versions } from './functions/versions.ts';

const runtime: Extension = {
  functions: {
    // cel-js misses the overflow of a negation, a division and a literal.
    'syntax_meter(A): A': (value: unknown) =>
      current.budget.meter(typeof value === 'bigint' ? int64(value) : value),
    'syntax_variable(string): dyn': (name: string) => current.variable(name),
  },
};

/** `lists_range` is written `lists.range`. The `syntax_` functions are what rewrite.ts turns syntax into. */
const EXTENSIONS = [
  runtime,
  operators,
  collections,
  strings,
  patterns,
  conversions,
  time,
  quantities,
  urls,
  addresses,
  versions,
];

const DEFINED = new Set(
  EXTENSIONS.flatMap(({ functions }) => Object.keys(functions)).map(
    (signature) => /\.?\w+(?=\()/.exec(signature)?.[0],
  ),
);

/** Whether a function, or a method given as `.name`, is ours and not one of cel-js. */
export function isDefined(name: string): boolean {
  return DEFINED.has(name);
}

let library: Environment | undefined;

export function createEnvironment(variables: readonly string[]): Environment {
  library ??= EXTENSIONS.reduce(
    extend,
    new Environment({
      enableOptionalTypes: true,
      homogeneousAggregateLiterals: false,
      limits: { maxDepth: 500 },
    }),
  );
  const environment = library.clone();
  for (const name of variables) environment.registerVariable(name, 'dyn');
  return environment;
}
