import type { KubeObject } from '../../api/object.ts';
import { GROUP, groupOf } from '../../api/object.ts';
import { literal } from '../../fence/cel.ts';
import type { Kind } from './setup.ts';

/** One admission webhook of a cluster. */
export type Webhook = {
  name: string;
  /** As kubectl takes it: `validatingwebhookconfiguration/NAME`. */
  configuration: string;
  /** It is the new operator's, and a rollback's writes to the targets fail while it is down. */
  blocksRollback: boolean;
  /** The matchCondition that lets shadowshift's changes to metadata pass. */
  exemption: string;
};

type Declared = {
  name: string;
  failurePolicy?: string;
  rules?: { apiGroups?: string[]; operations?: string[]; resources?: string[] }[];
  matchConditions?: { name: string; expression: string }[];
};

/** A webhook for every group, such as a policy engine's, is not an operator's and does not fail with it. */
function intercepts({ rules = [] }: Declared, { resource }: Kind): boolean {
  return rules.some(
    ({ apiGroups = [], operations = [], resources = [] }) =>
      apiGroups.includes(groupOf(resource.apiVersion)) &&
      operations.some((operation) => operation === 'UPDATE' || operation === '*') &&
      resources.some((name) => [resource.plural, '*', '*/*'].includes(name)),
  );
}

/** `username` is the controller's. */
export function webhooksOf(configuration: KubeObject, kinds: readonly Kind[], username: string): Webhook[] {
  const expression = `request.operation != "UPDATE" || request.userInfo.username != ${literal(username)} || object.?spec != oldObject.?spec`;
  const mentionsUs = (text: string): boolean =>
    text.includes('shadowshift') || text.includes(literal(username));
  return ((configuration['webhooks'] ?? []) as Declared[]).map((webhook) => ({
    name: webhook.name,
    configuration: `${configuration.kind.toLowerCase()}/${configuration.metadata.name}`,
    blocksRollback:
      webhook.failurePolicy !== 'Ignore' &&
      kinds.some((kind) => kind.side === 'Target' && intercepts(webhook, kind)) &&
      !webhook.matchConditions?.some((condition) => mentionsUs(condition.name + condition.expression)),
    exemption: `{name: ${GROUP}/rollback, expression: '${expression.replaceAll("'", "''")}'}`,
  }));
}

export function rollbackWarning({ name, configuration, exemption }: Webhook): string {
  return `A rollback fails while webhook ${name} of ${configuration} is down; add to its matchConditions: ${exemption}`;
}
