import { InvalidArgumentError } from 'commander';
import type { ObjectName } from '../api/object.ts';

/** An option's value of the form NAMESPACE/NAME. */
export function namespacedName(text: string): Required<ObjectName> {
  const [, namespace, name] = /^([-a-z0-9]+)\/([-.a-z0-9]+)$/.exec(text) ?? [];
  if (namespace === undefined || name === undefined) throw new InvalidArgumentError('Give NAMESPACE/NAME.');
  return { namespace, name };
}
