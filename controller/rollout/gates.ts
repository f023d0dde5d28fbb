import { z } from 'zod';
import { showValue } from '../api/finding.ts';
import { readMark } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import type { Gate, PolicySpec, PrometheusGate } from '../api/policy.ts';
import { messageOf, UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { digest, isObject } from '../data/json.ts';
import { truncate } from '../data/text.ts';
import { compileExpression } from '../transform/cel.ts';
import { statusDigest } from '../transform/generation.ts';
import type { GateSecrets } from './gate-endpoint.ts';
import { gateCaller } from './gate-endpoint.ts';
import type { AppNames } from './promql.ts';
import { fillQuery, judgeSamples } from './promql.ts';
import type { GateResult } from './watch.ts';

const VARIABLES = ['target', 'observed', 'targets', 'sources', 'children', 'lostChildren', 'app'];

export type AppObjects = { sources: KubeObject[]; targets: KubeObject[]; children: KubeObject[] };

export type Subject = {
  names: AppNames;
  /** Read only by the gates that need them. */
  objects(): Promise<AppObjects>;
  childrenBefore: readonly string[] | undefined;
  /** Whether the cutover recorded each target's status as copied. */
  awaitsOperator?: boolean;
  tokens: GateSecrets;
};

type Judge = (subject: Subject) => Promise<GateResult>;
export type Gates = {
  list: { name: string; judge: Judge }[];
  countsChildren: boolean;
  awaitsOperator: boolean;
};

export function childMark(child: KubeObject): string {
  return digest(child.metadata.uid, 8);
}

/** Whether the new operator has written a status. A target that it made itself has none that was copied. */
function isObserved(target: KubeObject): boolean {
  return target.status !== undefined && statusDigest(target) !== readMark(target)?.copiedStatus;
}

function codeOf(expression: string): string {
  return expression.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\/\/.*/g, '""');
}

function mentions(expression: string, variable: string): boolean {
  return new RegExp(`(?<![\\w.?])${variable}\\b`).test(codeOf(expression));
}

/** A verdict is copied into status, so a gate gets to see that a Secret exists but not what it holds. */
function withoutSecrets(child: KubeObject): KubeObject {
  if (child.apiVersion !== 'v1' || child.kind !== 'Secret') return child;
  return { ...child, data: undefined, metadata: { ...child.metadata, annotations: undefined } };
}

/** `path = value` for the plain fields that an expression reads: "false" alone would explain nothing. */
function fieldsRead(expression: string, bindings: JsonObject): string[] {
  const paths =
    codeOf(expression).match(/(?<![\w.?])(?:target(?:\.\??\w+\b(?!\())+|(?:lostChildren|observed)\b)/g) ?? [];
  return [...new Set(paths)].map((path) => {
    const value = path
      .split(/\.\??/)
      .reduce<Json | undefined>(
        (at, key) => (isObject(at) && Object.hasOwn(at, key) ? at[key] : undefined),
        bindings,
      );
    return `${path.replaceAll('?', '')} = ${showValue(value) ?? 'absent'}`;
  });
}

function celJudge(expression: string, field: string): Judge {
  const program = compileExpression(expression, field, VARIABLES);
  const needsOperator = mentions(expression, 'observed');
  const perTarget = needsOperator || mentions(expression, 'target');
  const needsBefore = mentions(expression, 'lostChildren');
  return async (subject) => {
    const { names, childrenBefore } = subject;
    const { sources, targets, children } = await subject.objects();
    if (targets.length === 0) return { pass: false, reason: 'NoData', value: 'the app has no targets' };
    if ((needsBefore && childrenBefore === undefined) || (needsOperator && !subject.awaitsOperator)) {
      return { pass: false, reason: 'NoData', value: 'the app was cut over before this gate was added' };
    }
    const present = new Set(children.map(childMark));
    const lostChildren = childrenBefore?.filter((mark) => !present.has(mark)).length ?? 0;
    const shared = { sources, targets, children: children.map(withoutSecrets), lostChildren, app: names };
    for (const target of perTarget ? targets : [undefined]) {
      const bindings = { ...shared, target, observed: target && isObserved(target) };
      const result = program.evaluate(bindings);
      if (result === true) continue;
      if (result !== false) throw new UserError(`${field} must give true or false`);
      const seen = fieldsRead(expression, bindings).join(', ') || 'false';
      return { pass: false, reason: 'Failed', value: target ? `${objectKey(target)}: ${seen}` : seen };
    }
    return { pass: true };
  };
}

function prometheusJudge(gate: PrometheusGate, field: string): Judge {
  fillQuery(gate.query, { migration: '', app: '', namespace: '', name: '' }, `${field}.query`);
  if (!URL.canParse(gate.address)) throw new UserError(`${field}.address is not a URL`);
  if ((gate.min ?? -Infinity) > (gate.max ?? Infinity)) {
    throw new UserError(`${field}: min is above max, so no app could pass`);
  }
  const call = gateCaller(gate, field);
  return async (subject) => {
    const url = new URL(gate.address);
    url.pathname = `${url.pathname.replace(/\/$/, '')}/api/v1/query`;
    url.searchParams.set('query', fillQuery(gate.query, subject.names, `${field}.query`));
    return judgeSamples(await call(subject.tokens, url.href), gate);
  };
}

const webhookReply = z.object({ pass: z.boolean(), message: z.string().nullish() });

function webhookJudge(name: string, webhook: NonNullable<Gate['webhook']>, field: string): Judge {
  if (!URL.canParse(webhook.url)) throw new UserError(`${field}.url is not a URL`);
  const call = gateCaller(webhook, field);
  return async (subject) => {
    const { targets } = await subject.objects();
    const body = { gate: name, ...subject.names, targets };
    const reply = webhookReply.safeParse(await call(subject.tokens, webhook.url, body)).data;
    if (reply === undefined) throw new UserError('the reply has no boolean "pass"');
    return reply.pass ? { pass: true } : { pass: false, reason: 'Failed', value: reply.message || 'false' };
  };
}

/** Throws a UserError that names the field, so that a mistake is found before any app moves. */
export function compileGates({ gates = [] }: Pick<PolicySpec, 'gates'>): Gates {
  const list = gates.map(({ name, expression = '', prometheus, webhook }, index) => {
    const field = `spec.gates[${index}]`;
    if (prometheus) return { name, judge: prometheusJudge(prometheus, `${field}.prometheus`) };
    if (webhook) return { name, judge: webhookJudge(name, webhook, `${field}.webhook`) };
    return { name, judge: celJudge(expression, `${field}.expression`) };
  });
  const asksFor = (variable: string): boolean =>
    gates.some(({ expression = '' }) => mentions(expression, variable));
  return { list, countsChildren: asksFor('lostChildren'), awaitsOperator: asksFor('observed') };
}

/** Never throws. A gate that failed outranks one that could not be judged. */
export async function checkGates(
  gates: Gates,
  subject: Subject,
  onVerdict: (gate: string, verdict: GateResult) => void,
): Promise<GateResult> {
  let overall: GateResult = { pass: true };
  for (const { name, judge } of gates.list) {
    const verdict = await judge(subject).catch((error: unknown): GateResult => ({
      pass: false,
      reason: 'Error',
      value: messageOf(error),
    }));
    onVerdict(name, verdict);
    if (verdict.pass) continue;
    const named = { ...verdict, gate: name, value: truncate(verdict.value, 500) };
    if (verdict.reason === 'Failed') return named;
    if (overall.pass) overall = named;
  }
  return overall;
}
