import type { ASTNode } from '@marcbachmann/cel-js';

/** A chain of fields from a name, such as `target.spec.timeout`, with the node at which it ends. */
export type Read = { path: string[]; node: ASTNode };

function receiverOf(node: ASTNode): [receiver: ASTNode, field: string] | undefined {
  if (node.op === '.' || node.op === '.?') return node.args;
  if (node.op !== '[]' && node.op !== '[?]') return undefined;
  const [receiver, index] = node.args;
  return index.op === 'value' && typeof index.args === 'string' ? [receiver, index.args] : undefined;
}

function pathOf(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args];
  const link = receiverOf(node);
  const head = link && pathOf(link[0]);
  return link && head && [...head, link[1]];
}

/** The longest chains among an expression's nodes. */
export function readsIn(nodes: readonly ASTNode[]): Read[] {
  const inner = new Set(nodes.map((node) => receiverOf(node)?.[0]));
  return nodes.flatMap((node) => {
    const path = inner.has(node) ? undefined : pathOf(node);
    return path ? [{ path, node }] : [];
  });
}
