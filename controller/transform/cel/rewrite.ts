import type { ASTNode } from '@marcbachmann/cel-js';
import { ParseError } from '@marcbachmann/cel-js';
import { messageOf } from '../../data/errors.ts';
import { compilePattern } from './library.ts';

/** Text to copy, a node to rewrite, or several of these. */
type Piece = string | ASTNode | Piece[];

const NAMESPACES = new Set(['lists', 'sets', 'strings']);
const ONE_VARIABLE = new Set(['all', 'exists', 'exists_one', 'map', 'filter']);

const commas = (pieces: Piece[]): Piece => pieces.map((piece, index) => (index ? [', ', piece] : piece));
const call = (name: string, ...args: Piece[]): Piece => [name, '(', commas(args), ')'];
const metered = (piece: Piece): Piece => call('_meter', piece);
/** Metered before it runs: `all` and `exists` go on after an error, and must not enter inner loops then. */
const loopBody = (piece: Piece): Piece => call('cel.bind', '_turn', metered('0'), piece);
const list = (...items: Piece[]): Piece => ['[', commas(items), ']'];

/** `all(k, v, …)` and its kin, as one-variable loops over the entries. */
function twoVariables(name: string, receiver: ASTNode, args: ASTNode[]): Piece | undefined {
  const [key, value, ...bodies] = args;
  if (key?.op !== 'id' || value?.op !== 'id' || bodies.length === 0) return undefined;
  const bound = (body: Piece): Piece =>
    loopBody(call('cel.bind', key, '_entry[0]', call('cel.bind', value, '_entry[1]', body)));
  const loop = (macro: string, parts: Piece[]): Piece => [
    call('_entries', receiver),
    call(`.${macro}`, '_entry', ...parts.map(bound)),
  ];
  const keyed = bodies.map((body, index) => (index === bodies.length - 1 ? list(key, body) : body));
  if (name === 'all' || name === 'exists' || name === 'exists_one') return loop(name, bodies);
  if (name === 'transformList') return loop('map', bodies);
  if (name === 'transformMap') return call('_map', loop('map', keyed));
  return name === 'transformMapEntry' ? call('_merge', loop('map', bodies)) : undefined;
}

function oneVariable(name: string, receiver: ASTNode, args: ASTNode[]): Piece | undefined {
  const [variable, body, ...more] = args;
  if (variable?.op !== 'id' || !body) return undefined;
  if (ONE_VARIABLE.has(name)) return [receiver, call(`.${name}`, variable, ...[body, ...more].map(loopBody))];
  if (more.length > 0) return undefined;
  if (name === 'sortBy') {
    return call('_sortByKey', [receiver, call('.map', variable, metered(list(body, variable)))]);
  }
  if (name !== 'optMap' && name !== 'optFlatMap') return undefined;
  const mapped = call('cel.bind', variable, '_optional.value()', body);
  const present = name === 'optMap' ? call('optional.of', call('dyn', mapped)) : mapped;
  return call('cel.bind', '_optional', receiver, ['_optional.hasValue() ? ', present, ' : optional.none()']);
}

function matches(args: ASTNode[]): Piece {
  const pattern = args[1];
  try {
    if (pattern?.op === 'value' && typeof pattern.args === 'string') compilePattern(pattern.args);
  } catch (error) {
    throw new ParseError(messageOf(error), pattern);
  }
  return call('_matches', ...args);
}

function method(written: string, receiver: ASTNode, args: ASTNode[]): Piece {
  if (receiver.op === 'id' && NAMESPACES.has(receiver.args))
    return call(`_${receiver.args}_${written}`, ...args);
  if (written === 'matches') return matches([receiver, ...args]);
  const name = written === 'existsOne' ? 'exists_one' : written;
  return (
    twoVariables(name, receiver, args) ??
    oneVariable(name, receiver, args) ?? [receiver, call(name === 'join' ? '._join' : `.${name}`, ...args)]
  );
}

function binary(operator: string, left: ASTNode, right: ASTNode): Piece {
  if (operator === 'in') return call('_in', left, right);
  // Next to a literal the built-in operator is right, and keeps its static type check.
  if (left.op !== 'value' && right.op !== 'value') {
    if (operator === '+') return call('_add', left, right);
    if (operator === '==' || operator === '!=')
      return call(operator === '==' ? '_equal' : '!_equal', left, right);
  }
  return [left, ` ${operator} `, right];
}

function translate(node: ASTNode): Piece {
  switch (node.op) {
    case 'id':
      return node.args;
    case 'value':
      return ['(', node.input.slice(node.start, node.end), ')'];
    case '.':
    case '.?':
      return [node.args[0], node.op, node.args[1]];
    case '[]':
    case '[?]':
      return [node.args[0], node.op.slice(0, -1), node.args[1], ']'];
    case '!_':
    case '-_':
      return ['(', node.op.slice(0, 1), node.args, ')'];
    case '?:':
      return ['(', node.args[0], ' ? ', call('dyn', node.args[1]), ' : ', call('dyn', node.args[2]), ')'];
    case '&&':
    case '||':
      return ['(', binary(node.op, ...node.args), ')'];
    case 'list':
      return metered(list(...node.args));
    case 'map':
      return metered(call('_map', list(...node.args.map((entry) => list(...entry)))));
    case 'rcall':
      return metered(method(...node.args));
    case 'call': {
      const [name, args] = node.args;
      const [first] = args;
      if (name === 'has' && first?.op === '.' && args.length === 1) {
        return call('_has', first.args[0], JSON.stringify(first.args[1]));
      }
      return metered(name === 'matches' ? matches(args) : call(name, ...args));
    }
    default:
      return metered(binary(node.op, ...node.args));
  }
}

export type Rewritten = { text: string; identifiers: Set<string>; originOf(position: number): number };

/**
 * cel-js has no cost limit, and lacks some of Kubernetes' macros. This gives the same expression with
 * every operation metered and those macros spelled out, and a way back to the user's positions.
 */
export function rewrite(root: ASTNode): Rewritten {
  let text = '';
  const identifiers = new Set<string>();
  const origins: { end: number; origin: number }[] = [];
  const emit = (piece: Piece, origin: number): void => {
    if (typeof piece === 'string') {
      text += piece;
      origins.push({ end: text.length, origin });
    } else if (Array.isArray(piece)) {
      for (const part of piece) emit(part, origin);
    } else {
      if (piece.op === 'id') identifiers.add(piece.args);
      emit(translate(piece), piece.start);
    }
  };
  emit(root, 0);
  return {
    text,
    identifiers,
    originOf: (position) => origins.find(({ end }) => end > position)?.origin ?? 0,
  };
}
