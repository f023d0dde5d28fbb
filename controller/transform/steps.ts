import { GROUP } from '../api/object.ts';
import type { Step as StepSpec } from '../api/rules.ts';
import { UserError } from '../data/errors.ts';
import type { Json } from '../data/json.ts';
import type { PathPattern } from '../data/path.ts';
import { EVERY, formatPath, isWithin, parsePath } from '../data/path.ts';
import type { Expression, Variables } from './cel.ts';
import { compileExpression } from './cel.ts';

type Common = {
  field: string;
  when?: Expression;
  /** The path up to its last `[*]`. The step runs once for each match, and once if this is empty. */
  scope: PathPattern;
};
export type Move = Common & { type: 'move'; from: PathPattern; to: PathPattern };
export type Assign = Common & { type: 'set'; path: PathPattern; value: Json; expression?: Expression };
export type Drop = Common & { type: 'drop'; path: PathPattern };
export type Step = Move | Assign | Drop;

export function isReservedKey(key: string): boolean {
  return key.startsWith(`${GROUP}/`);
}

function objectionTo([root, section, key, ...deeper]: PathPattern): string | undefined {
  if (root === 'apiVersion' || root === 'kind') return `set ${root} on the target entry instead`;
  if (root !== 'metadata') return undefined;
  if (section !== 'labels' && section !== 'annotations') {
    return 'of metadata, steps reach only labels and annotations; the target entry has name and namespace';
  }
  if (deeper.length > 0 || typeof key === 'number') return `write a key as metadata.${section}["a.b/c"]`;
  return typeof key === 'string' && isReservedKey(key) ? `keys under ${GROUP}/ are reserved` : undefined;
}

function stepPath(text: string, field: string): PathPattern {
  const path = parsePath(text, field);
  const objection = objectionTo(path);
  if (objection) throw new UserError(`${field}: a step cannot touch ${formatPath(path)}; ${objection}`);
  return path;
}

export function scopeOf(path: PathPattern): PathPattern {
  return path.slice(0, path.lastIndexOf(EVERY) + 1);
}

function movePaths(move: { from: string; to: string }, field: string): Pick<Move, 'from' | 'to' | 'scope'> {
  const from = stepPath(move.from, `${field}.from`);
  const to = stepPath(move.to, `${field}.to`);
  if (formatPath(from) === formatPath(to)) throw new UserError(`${field}: from and to are the same field`);
  const scope = scopeOf(from);
  if (formatPath(scope) !== formatPath(scopeOf(to))) {
    throw new UserError(
      `${field}: from and to must agree up to their last [*]; move the list in one step and its elements' fields in another`,
    );
  }
  return { from, to, scope };
}

function compileStep(spec: StepSpec, field: string, outer: readonly string[], variables: Variables): Step {
  const compile = (text: string | undefined, name: string, scope: PathPattern): Expression | undefined => {
    const names = scope.length > 0 ? [...new Set([...outer, 'item'])] : outer;
    return text === undefined ? undefined : compileExpression(text, `${field}.${name}`, names, variables);
  };
  if ([spec.move, spec.set, spec.drop].filter((part) => part !== undefined).length !== 1) {
    throw new UserError(
      `${field}: a step takes exactly one of move, set and drop; give each its own list item`,
    );
  }
  if (spec.move) {
    const paths = movePaths(spec.move, `${field}.move`);
    return { type: 'move', field, ...paths, when: compile(spec.when, 'when', paths.scope) };
  }
  const path = stepPath(spec.set?.path ?? spec.drop ?? '', `${field}.${spec.set ? 'set.path' : 'drop'}`);
  const scope = scopeOf(path);
  const common = { field, path, scope, when: compile(spec.when, 'when', scope) };
  if (!spec.set) return { type: 'drop', ...common };
  if ((spec.set.value === undefined) === (spec.set.expression === undefined)) {
    throw new UserError(`${field}.set: give exactly one of value and expression`);
  }
  const expression = compile(spec.set.expression, 'set.expression', scope);
  return { type: 'set', ...common, value: spec.set.value ?? null, expression };
}

export function compileSteps(
  specs: StepSpec[] | undefined,
  field: string,
  names: readonly string[],
  variables: Variables,
): Step[] {
  return (specs ?? []).map((spec, index) => compileStep(spec, `${field}[${index}]`, names, variables));
}

/** `path`, which lies within `from`, at the same place within `to`. Each `[*]` keeps its match. */
export function rebase<Path extends PathPattern>(path: Path, from: PathPattern, to: PathPattern): Path {
  const head = to.map((segment, index) => (segment === EVERY ? path[index] : segment));
  return [...head, ...path.slice(from.length)] as PathPattern as Path;
}

/** Where a source field ends up, taking every move as applying and only a drop without `when`. */
export function followForward<Path extends PathPattern>(
  steps: readonly Step[],
  start: Path,
): Path | undefined {
  let path = start;
  for (const step of steps) {
    if (step.type === 'move' && isWithin(path, step.from)) path = rebase(path, step.from, step.to);
    else if (step.type === 'drop' && !step.when && isWithin(path, step.path)) return undefined;
  }
  return path;
}

/** Where a target field came from, taking every step as applying. Undefined if a `set` made it. */
export function followBack<Path extends PathPattern>(steps: readonly Step[], start: Path): Path | undefined {
  let path = start;
  for (const step of steps.toReversed()) {
    if (step.type === 'move' && isWithin(path, step.to)) path = rebase(path, step.to, step.from);
    else if (step.type === 'set' && isWithin(path, step.path)) return undefined;
  }
  return path;
}
