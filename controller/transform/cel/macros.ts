import type { ASTNode } from '@marcbachmann/cel-js';

/** Text to copy, a node to rewrite, or several of these. */
export type Piece = string | ASTNode | Piece[];

const ONE_VARIABLE = new Set(['all', 'exists', 'exists_one', 'map', 'filter']);

const commas = (pieces: Piece[]): Piece => pieces.map((piece, index) => (index ? [', ', piece] : piece));
export const call = (name: string, ...args: Piece[]): Piece => [name, '(', commas(args), ')'];
export const syntax = (name: string, ...args: Piece[]): Piece => call(`_syntax_${name}`, ...args);
export const metered = (piece: Piece): Piece => syntax('meter', piece);
export const list = (...items: Piece[]): Piece => ['[', commas(items), ']'];
const bind = (name: Piece, value: Piece, body: Piece): Piece => call('cel.bind', name, value, body);
/** Metered before it runs: `all` and `exists` go on after an error, and must not enter inner loops then. */
const loopBody = (piece: Piece): Piece => bind('_turn', metered('0'), piece);

/** `fold(total, item, initial, step)`, as a loop that keeps the total in a list of one element. */
function fold(
  receiver: ASTNode,
  total: ASTNode,
  item: ASTNode,
  [initial, step, ...more]: ASTNode[],
): Piece | undefined {
  if (!initial || !step || more.length > 0) return undefined;
  const turn = loopBody(syntax('store', '_cell', bind(total, '_cell[0]', step)));
  return bind(
    '_cell',
    list(call('dyn', initial)),
    bind('_done', [receiver, call('.map', item, turn)], '_cell[0]'),
  );
}

/** `all(k, v, …)` and its kin, as one-variable loops over the entries. */
function twoVariables(name: string, receiver: ASTNode, args: ASTNode[]): Piece | undefined {
  const [key, value, ...bodies] = args;
  if (key?.op !== 'id' || value?.op !== 'id' || bodies.length === 0) return undefined;
  if (name === 'fold') return fold(receiver, key, value, bodies);
  const bound = (body: Piece): Piece => loopBody(bind(key, '_entry[0]', bind(value, '_entry[1]', body)));
  const loop = (macro: string, parts: Piece[]): Piece => [
    syntax('entries', receiver),
    call(`.${macro}`, '_entry', ...parts.map(bound)),
  ];
  const keyed = bodies.map((body, index) => (index === bodies.length - 1 ? list(key, body) : body));
  if (name === 'all' || name === 'exists' || name === 'exists_one') return loop(name, bodies);
  if (name === 'transformList') return loop('map', bodies);
  if (name === 'transformMap') return syntax('map', loop('map', keyed));
  return name === 'transformMapEntry' ? syntax('union', loop('map', bodies)) : undefined;
}

function oneVariable(name: string, receiver: ASTNode, args: ASTNode[]): Piece | undefined {
  const [variable, body, ...more] = args;
  if (variable?.op !== 'id' || !body) return undefined;
  if (ONE_VARIABLE.has(name)) return [receiver, call(`.${name}`, variable, ...[body, ...more].map(loopBody))];
  if (more.length > 0) return undefined;
  if (name === 'sortBy')
    return syntax('sortByKey', [receiver, call('.map', variable, metered(list(body, variable)))]);
  if (name !== 'optMap' && name !== 'optFlatMap') return undefined;
  const mapped = bind(variable, '_optional.value()', body);
  const present = name === 'optMap' ? call('optional.of', call('dyn', mapped)) : mapped;
  return bind('_optional', receiver, ['_optional.hasValue() ? ', present, ' : optional.none()']);
}

/** A macro in terms of those that cel-js has, with its turns metered. Undefined for an ordinary method. */
export function expandMacro(written: string, receiver: ASTNode, args: ASTNode[]): Piece | undefined {
  const name = written === 'existsOne' ? 'exists_one' : written;
  return twoVariables(name, receiver, args) ?? oneVariable(name, receiver, args);
}
