import type { ASTNode, Environment, SourceRange } from '@marcbachmann/cel-js';
import { ParseError } from '@marcbachmann/cel-js';
import { messageOf } from '../../data/errors.ts';
import { compilePattern } from './functions/patterns.ts';
import { isDefined } from './library.ts';
import type { Piece } from './macros.ts';
import { call, expandMacro, list, metered, syntax } from './macros.ts';

const NAMESPACES = new Set(['lists', 'sets', 'strings']);
const TAKES_PATTERN = new Set(['matches', 'find', 'findAll']);
const TIME_TYPES = new Map([
  ['google.protobuf.Duration', "type(_duration('0s'))"],
  ['google.protobuf.Timestamp', 'type(_timestamp(0))'],
]);
/** A comment, a raw string, a string, or the `?` that starts an entry of a map or a list but not an index. */
const TOKEN =
  /\/\/[^\n]*|\b[rR]("""|'''|"|').*?\1|("""|'''|"|')(?:\\.|[^\\])*?\2|(?<lead>(?:[{,]|(?<![\w)\]}'"]\s*)\[|\bin\s*\[)(?:\s|\/\/[^\n]*\n)*)\?/gs;

/** What the rewriting of one node needs to know of the whole expression. */
type Source = {
  /** Where a `?` stood before an entry. */
  optionals: number[];
  /** Whether `variables.NAME` means a named expression here. */
  hasVariables: boolean;
};

function checkPattern(pattern: ASTNode | undefined): void {
  try {
    if (pattern?.op === 'value' && typeof pattern.args === 'string') compilePattern(pattern.args);
  } catch (error) {
    throw new ParseError(messageOf(error), pattern);
  }
}

/** The library's name for a call such as `lists.range(…)`, which is no method of a variable. */
function namespaced(name: string, receiver: ASTNode): string | undefined {
  if (receiver.op !== 'id') return undefined;
  const joined = `${receiver.args}_${name}`;
  return NAMESPACES.has(receiver.args) || (receiver.args !== 'syntax' && isDefined(joined))
    ? `_${joined}`
    : undefined;
}

function method(name: string, receiver: ASTNode, args: ASTNode[]): Piece {
  const qualified = namespaced(name, receiver);
  if (qualified) return call(qualified, ...args);
  if (TAKES_PATTERN.has(name)) checkPattern(args[0]);
  return (
    expandMacro(name, receiver, args) ?? [
      receiver,
      call(isDefined(`.${name}`) ? `._${name}` : `.${name}`, ...args),
    ]
  );
}

function plainCall(name: string, args: ASTNode[]): Piece {
  const [first] = args;
  if (name === 'has' && first?.op === '.' && args.length === 1) {
    return syntax('has', first.args[0], JSON.stringify(first.args[1]));
  }
  if (name === 'matches') checkPattern(args[1]);
  return metered(call(isDefined(name) ? `_${name}` : name, ...args));
}

function binary(operator: string, left: ASTNode, right: ASTNode): Piece {
  if (operator === 'in') return syntax('in', left, right);
  // Next to a literal the built-in operator is right, and keeps its static type check.
  if (left.op !== 'value' && right.op !== 'value') {
    if (operator === '+') return syntax('add', left, right);
    if (operator === '==' || operator === '!=')
      return [operator === '==' ? '' : '!', syntax('equal', left, right)];
  }
  return [left, ` ${operator} `, right];
}

function listLiteral(start: number, items: ASTNode[], { optionals }: Source): Piece {
  const isOptional = items.map((item, index) =>
    optionals.some((at) => at >= (items[index - 1]?.end ?? start) && at < item.start),
  );
  // The type checker of cel-js trips over elements of a type yet unknown.
  if (items.length === 0) return call('dyn', '[]');
  if (!isOptional.includes(true)) return list(...items);
  const wrapped = items.map((item, index) =>
    call('dyn', isOptional[index] ? item : call('optional.of', item)),
  );
  return call('_optional_unwrap', list(...wrapped));
}

function select(node: ASTNode & { op: '.' | '.?' }, { hasVariables }: Source): Piece {
  const [receiver, name] = node.args;
  if (hasVariables && node.op === '.' && receiver.op === 'id' && receiver.args === 'variables') {
    return syntax('variable', JSON.stringify(name));
  }
  return TIME_TYPES.get(node.input.slice(node.start, node.end)) ?? [receiver, node.op, name];
}

/** cel-js takes a character in a literal of bytes for one byte, and not for its UTF-8. */
function literal({ input, start, end, args }: ASTNode): string {
  const text = input.slice(start, end);
  if (!(args instanceof Uint8Array)) return text;
  return text.replace(/\P{ASCII}/gu, (character) => encodeURIComponent(character).replaceAll('%', '\\x'));
}

function translate(node: ASTNode, source: Source): Piece {
  switch (node.op) {
    case 'id':
      return node.args;
    case 'value':
      return ['(', literal(node), ')'];
    case '.':
    case '.?':
      return select(node, source);
    case '[]':
    case '[?]':
      return [node.args[0], node.op.slice(0, -1), node.args[1], ']'];
    case '!_':
    case '-_':
      return metered([node.op.slice(0, 1), node.args]);
    case '?:':
      return ['(', node.args[0], ' ? ', call('dyn', node.args[1]), ' : ', call('dyn', node.args[2]), ')'];
    case '&&':
    case '||':
      return ['(', binary(node.op, ...node.args), ')'];
    case 'list':
      return metered(listLiteral(node.start, node.args, source));
    case 'map':
      // Empty optionals are left out of every map, so an entry's `?` changes nothing.
      return metered(syntax('map', list(...node.args.map((entry) => list(...entry)))));
    case 'rcall':
      return metered(method(...node.args));
    case 'call':
      return plainCall(...node.args);
    default:
      return metered(binary(node.op, ...node.args));
  }
}

/** Where a reader would look for a node: at its field, method, index or operator. */
export function placeOf(node: ASTNode): number {
  if (node.op === '.' || node.op === '.?') return node.end - node.args[1].length;
  if (node.op === '[]' || node.op === '[?]') return node.args[1].start;
  if (node.op === 'rcall') {
    const [name, receiver] = node.args;
    return namespaced(name, receiver) ? node.start : node.input.indexOf(name, receiver.end);
  }
  const isBinary = /^([-+*/%<>]|[=!<>]=|in|&&|\|\|)$/.test(node.op);
  return isBinary ? node.input.indexOf(node.op, (node.args as ASTNode[])[0]?.end) : node.start;
}

export type Rewritten = {
  text: string;
  /** The nodes of the expression as it was written, inner ones first. */
  nodes: ASTNode[];
  /** The place in the user's text of what stands in a range of `text`. */
  originOf: (range: SourceRange) => number;
};

/**
 * cel-js has no cost limit, and differs from Kubernetes in syntax, macros and functions. This gives the same
 * expression with every operation metered and those differences spelled out. Throws a ParseError.
 */
export function rewrite(written: string, environment: Environment, hasVariables: boolean): Rewritten {
  const source: Source = { optionals: [], hasVariables };
  const plain = written.replace(
    TOKEN,
    (token: string, _raw, _quote, lead: string | undefined, at: number) => {
      if (lead === undefined) return token;
      source.optionals.push(at + lead.length);
      return `${lead} `;
    },
  );
  let text = '';
  const spans: (SourceRange & { node: ASTNode })[] = [];
  const emit = (piece: Piece): void => {
    const start = text.length;
    if (typeof piece === 'string') text += piece;
    else if (Array.isArray(piece)) piece.forEach(emit);
    else {
      emit(translate(piece, source));
      spans.push({ start, end: text.length, node: piece });
    }
  };
  emit(environment.parse(plain).ast);
  const originOf = ({ start, end }: SourceRange): number => {
    const span = spans.find((each) => each.start <= start && each.end >= end);
    return span ? placeOf(span.node) : 0;
  };
  return { text, nodes: spans.map(({ node }) => node), originOf };
}
