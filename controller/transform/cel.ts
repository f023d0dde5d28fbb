import type { Environment, ParseResult, SourceRange } from '@marcbachmann/cel-js';
import { messageOf, UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { getOwn } from '../data/json.ts';
import { truncate } from '../data/text.ts';
import { Budget } from './cel/budget.ts';
import { createEnvironment, withBudget } from './cel/library.ts';
import { rewrite } from './cel/rewrite.ts';
import { fromCel, toCel } from './cel/values.ts';

export class ExpressionError extends UserError {}

/** Lets the expressions for one object share a budget, and variables that are converted only once. */
export class Session {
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
  /** Undefined for `optional.none()`. Throws an ExpressionError. */
  evaluate(bindings: JsonObject, session?: Session): Json | undefined;
};

const environments = new Map<string, Environment>();

function environmentFor(variables: readonly string[]): Environment {
  const environment = environments.get(variables.join()) ?? createEnvironment(variables);
  environments.set(variables.join(), environment);
  return environment;
}

/** The first line of the library's message, with the names that the user wrote. */
function summaryOf(error: unknown): string {
  const line = messageOf(error).split('\n')[0] ?? '';
  const named = line.replace(/\b_(lists|sets|strings)_/, '$1.').replace(/\b_(join|matches)\(/, '$1(');
  return truncate(named, 300);
}

function positionIn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  const column = `column ${(lines.at(-1) ?? '').length + 1}`;
  return text.trimEnd().includes('\n') ? `line ${lines.length}, ${column}` : column;
}

const STRING_OR_OPTIONAL_ENTRY = /("""|'''|"|')(?:\\.|[^\\])*?\1|([{,]\s*)\?/gs;

function compile(text: string, field: string, variables: readonly string[]): [ParseResult, string[]] {
  const environment = environmentFor(variables);
  let originOf = (position: number): number => position;
  try {
    // cel-js cannot read `{?key: value}`. Empty optionals are left out of every map, so the mark can go.
    const plain = text.replace(STRING_OR_OPTIONAL_ENTRY, (all, _quote, lead?: string) =>
      lead ? `${lead} ` : all,
    );
    const rewritten = rewrite(environment.parse(plain).ast);
    originOf = (position) => rewritten.originOf(position);
    const program = environment.parse(rewritten.text);
    const { error } = program.check();
    if (error) throw error;
    return [program, variables.filter((name) => rewritten.identifiers.has(name))];
  } catch (error) {
    const offset = originOf((error as { range?: SourceRange }).range?.start ?? 0);
    const summary = summaryOf(error);
    const hint = summary.startsWith('Unknown variable') ? `; here you can use ${variables.join(', ')}` : '';
    throw new UserError(`${field}, ${positionIn(text, offset)}: ${summary}${hint}`);
  }
}

/** Throws a UserError that names the field and the position if the text is not valid CEL. */
export function compileExpression(text: string, field: string, variables: readonly string[]): Expression {
  const [program, used] = compile(text, field, variables);
  const evaluate = (bindings: JsonObject, session = new Session()): Json | undefined => {
    const { budget } = session;
    try {
      const context: Record<string, unknown> = {};
      for (const name of used) {
        context[name] = bindings[name] === undefined ? session.constant(name) : toCel(bindings[name]);
      }
      const result = withBudget(budget, () => program(context) as unknown);
      budget.allocate(budget.sizeOf(budget.meter(result)));
      return fromCel(result);
    } catch (error) {
      throw new ExpressionError(`${field}: ${summaryOf(budget.spent ?? error)}`);
    }
  };
  return { field, text, evaluate };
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
