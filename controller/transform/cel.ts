import type { Environment, ParseResult, SourceRange } from '@marcbachmann/cel-js';
import { messageOf, UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { getOwn } from '../data/json.ts';
import { summarize, truncate } from '../data/text.ts';
import { Budget } from './cel/budget.ts';
import { during } from './cel/evaluation.ts';
import { createEnvironment } from './cel/library.ts';
import type { Read } from './cel/reads.ts';
import { readsIn } from './cel/reads.ts';
import type { Rewritten } from './cel/rewrite.ts';
import { rewrite } from './cel/rewrite.ts';
import { fromCel, toCel } from './cel/values.ts';

/** The place in an expression at which it is wrong, or failed. */
export type Spot = { text: string; offset: number };

export class ExpressionError extends UserError {
  readonly spot: Spot | undefined;

  constructor(message: string, spot?: Spot) {
    super(message);
    this.spot = spot;
  }
}

/** Lets the expressions for one object share a budget, and variables that are converted only once. */
export class Session {
  /** The values of the named expressions that depend on nothing but the constants. */
  readonly variables = new Map<Compiled, unknown>();
  readonly #constants: JsonObject;
  #converted: Map<string, unknown> | undefined;
  #budget: Budget | undefined;

  constructor(constants: JsonObject = {}) {
    this.#constants = constants;
  }

  get budget(): Budget {
    return (this.#budget ??= new Budget());
  }

  /** Charges for copies that `field` makes outside of CEL. */
  allocate(field: string, bytes: number): void {
    try {
      this.budget.allocate(bytes);
    } catch (error) {
      throw new ExpressionError(`${field}: ${messageOf(error)}`);
    }
  }

  constant(name: string): unknown {
    this.#converted ??= new Map();
    if (!this.#converted.has(name)) this.#converted.set(name, toCel(getOwn(this.#constants, name)));
    return this.#converted.get(name);
  }
}

export type Expression = {
  readonly field: string;
  readonly text: string;
  /** The fields that it names, such as `self.spec.size`, also through named expressions. */
  readonly reads: readonly string[][];
  /** Undefined for `optional.none()`. Throws an ExpressionError. */
  evaluate(bindings: JsonObject, session?: Session): Json | undefined;
};

type Compiled = Pick<Expression, 'field' | 'text' | 'reads'> & {
  program: ParseResult;
  originOf: Rewritten['originOf'];
  /** The names that it reads, such as `self`. */
  roots: string[];
  variables: Variables;
};

/** Named expressions, which others read as `variables.NAME`. */
export type Variables = ReadonlyMap<string, Compiled>;

const environments = new Map<string, Environment>();

function environmentFor(variables: readonly string[]): Environment {
  const environment = environments.get(variables.join()) ?? createEnvironment(variables);
  environments.set(variables.join(), environment);
  return environment;
}

/** The first line of the library's message, with the names that the user wrote. */
function summaryOf(error: unknown): string {
  const line = messageOf(error).split('\n')[0] ?? '';
  return truncate(
    line.replace(/(?<=overload for '\S*)\b_(?:([a-z]+)_)?/, (_, space?: string) =>
      space ? `${space}.` : '',
    ),
    300,
  );
}

function positionIn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  const column = `column ${(lines.at(-1) ?? '').length + 1}`;
  return text.trimEnd().includes('\n') ? `line ${lines.length}, ${column}` : column;
}

function failure(field: string, text: string, offset: number | undefined, summary: string): ExpressionError {
  if (offset === undefined) return new ExpressionError(`${field}: ${summary}`);
  return new ExpressionError(`${field}, ${positionIn(text, offset)}: ${summary}`, { text, offset });
}

const rangeOf = (error: unknown): SourceRange | undefined => (error as { range?: SourceRange }).range;

/** What a chain that starts at `variables` reads in turn. Throws if the named expression cannot be used here. */
function readsThrough(
  { path: [, name = ''], node }: Read,
  field: string,
  names: readonly string[],
  variables: Variables,
): readonly string[][] {
  const variable = variables.get(name);
  const missing = variable?.roots.find((root) => !names.includes(root));
  if (variable && missing === undefined) return variable.reads;
  const problem = variable
    ? `variables.${name} uses ${missing}; here you can use ${names.join(', ')}`
    : `Unknown variable: variables.${name}; here you can use ${summarize(
        [...variables.keys()].map((known) => `variables.${known}`),
        8,
      )}`;
  throw failure(field, node.input, node.start, problem);
}

function compile(text: string, field: string, names: readonly string[], variables: Variables): Compiled {
  const environment = environmentFor(names);
  let originOf = (range: SourceRange): number => range.start;
  try {
    const rewritten = rewrite(text, environment, variables.size > 0);
    originOf = rewritten.originOf;
    const program = environment.parse(rewritten.text);
    const { error } = program.check();
    if (error) throw error;
    const paths = readsIn(rewritten.nodes).flatMap((read) => {
      if (variables.size > 0 && read.path[0] === 'variables')
        return readsThrough(read, field, names, variables);
      return names.includes(read.path[0] ?? '') ? [read.path] : [];
    });
    const reads = [...new Set(paths)];
    const roots = names.filter((name) => reads.some(([root]) => root === name));
    return { field, text, program, originOf, reads, roots, variables };
  } catch (error) {
    if (error instanceof ExpressionError) throw error;
    const summary = summaryOf(error);
    const hint = summary.startsWith('Unknown variable') ? `; here you can use ${names.join(', ')}` : '';
    throw failure(field, text, originOf(rangeOf(error) ?? { start: 0, end: Infinity }), summary + hint);
  }
}

/** `local` holds the named expressions that depend on `bindings`, and so differ from one evaluation to the next. */
function run(
  compiled: Compiled,
  bindings: JsonObject,
  session: Session,
  local: Session['variables'],
): unknown {
  const { budget } = session;
  const variable = (name: string): unknown => {
    const named = compiled.variables.get(name);
    if (!named) return undefined;
    const values = named.roots.some((root) => bindings[root] !== undefined) ? local : session.variables;
    if (!values.has(named)) values.set(named, run(named, bindings, session, local));
    return values.get(named);
  };
  try {
    const context: Record<string, unknown> = {};
    for (const name of compiled.roots) {
      context[name] = bindings[name] === undefined ? session.constant(name) : toCel(bindings[name]);
    }
    return during({ budget, variable }, () => compiled.program(context) as unknown);
  } catch (error) {
    // A named expression that fails is reported where it stands.
    if (error instanceof Error && error.cause instanceof ExpressionError) throw error.cause;
    const range = budget.spent ? undefined : rangeOf(error);
    throw failure(
      compiled.field,
      compiled.text,
      range && compiled.originOf(range),
      summaryOf(budget.spent ?? error),
    );
  }
}

/** Each may use `names` and those before it. Where it is read, the names that it does use must exist. */
export function compileVariables(
  specs: readonly { name: string; expression: string }[],
  field: string,
  names: readonly string[],
): Variables {
  const variables = new Map<string, Compiled>();
  for (const [index, { name, expression }] of specs.entries()) {
    if (variables.has(name)) throw new UserError(`${field}[${index}].name: ${name} is defined twice`);
    variables.set(name, compile(expression, `${field}[${index}].expression`, names, new Map(variables)));
  }
  return variables;
}

/** Throws a UserError that names the field and the position if the text is not valid CEL. */
export function compileExpression(
  text: string,
  field: string,
  names: readonly string[],
  variables: Variables = new Map(),
): Expression {
  const compiled = compile(text, field, names, variables);
  const evaluate = (bindings: JsonObject, session = new Session()): Json | undefined => {
    const { budget } = session;
    const result = run(compiled, bindings, session, new Map());
    try {
      budget.allocate(budget.sizeOf(budget.meter(result)));
      return fromCel(result);
    } catch (error) {
      throw new ExpressionError(`${field}: ${messageOf(error)}`);
    }
  };
  return { field, text, reads: compiled.reads, evaluate };
}

export function evaluateCondition(expression: Expression, bindings: JsonObject, session?: Session): boolean {
  const result = expression.evaluate(bindings, session);
  if (typeof result !== 'boolean') throw new ExpressionError(`${expression.field}: must give true or false`);
  return result;
}

export function evaluateText(expression: Expression, bindings: JsonObject, session?: Session): string {
  const result = expression.evaluate(bindings, session);
  if (typeof result !== 'string') throw new ExpressionError(`${expression.field}: must give a string`);
  return result;
}
