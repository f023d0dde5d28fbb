import type { Finding } from '../../api/finding.ts';
import { withoutMarks } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import { objectKey } from '../../api/object.ts';
import { ApiError, isConflict, isTransient } from '../../kube/errors.ts';
import { compareStored } from '../../parity/compare.ts';
import { explainRefusal, isAboutUnknownFields, lostValues } from '../../parity/rejection.ts';
import type { Write } from '../model/actions.ts';
import type { Outcome } from '../model/outcomes.ts';
import type { Webhook } from '../model/webhooks.ts';
import type { Backend } from './backend.ts';
import { Stale } from './backend.ts';

const DEAD_WEBHOOK = /failed calling webhook "([^"]+)"/;

/** The server's considered "no", after which the write has certainly not landed. Whatever else went wrong is thrown on. */
export function refusalOf(error: unknown): ApiError {
  if (isConflict(error)) throw new Stale();
  if (!(error instanceof ApiError) || error.code === 401) throw error;
  const isFinal = error.message.includes('request is too large') || DEAD_WEBHOOK.test(error.message);
  if (isTransient(error) && !isFinal) throw error;
  return error;
}

/** If the refusal is that of an admission webhook which is down: a finding that says where it is configured. */
export function deadWebhook(
  { message }: ApiError,
  sent: KubeObject,
  webhooks: readonly Webhook[],
): Outcome | undefined {
  const name = DEAD_WEBHOOK.exec(message)?.[1];
  if (name === undefined) return undefined;
  const webhook = webhooks.find((each) => each.name === name);
  const where = webhook?.configuration ?? 'its webhook configuration';
  const way = webhook?.blocksRollback
    ? `add to its matchConditions: ${webhook.exemption}`
    : 'set its failurePolicy to Ignore';
  const fix = `bring the webhook back, or edit ${where} and ${way}`;
  const finding: Finding = {
    object: objectKey(sent),
    reason: 'WebhookDown',
    message: `a webhook of ${where} is down: ${message}`,
    fix,
  };
  return { type: 'refused', findings: [finding] };
}

/** Everything that is wrong with a refused write. The server stops at unknown fields, so a dry run asks for the rest. */
async function explain(backend: Backend, write: Write, refusal: ApiError): Promise<Finding[]> {
  const { object, route } = write;
  const named = explainRefusal(refusal, object, route);
  if (!isAboutUnknownFields(refusal)) return named;
  try {
    const stored = (await backend.write({ ...write, dryRun: true, lenient: true }, false)) ?? object;
    const part = write.type === 'updateStatus' ? 'status' : 'content';
    const found = route
      ? compareStored(withoutMarks(object), withoutMarks(stored), route, part)
      : lostValues(object, stored);
    return found.length > 0 ? found : named;
  } catch (error) {
    if (isTransient(error) || isConflict(error)) return named;
    return [...named, ...explainRefusal(error as ApiError, object, route)];
  }
}

/** Whether a copy that cannot be updated, because a field is immutable, could be made anew. */
function couldBeCreated(backend: Backend, { kind, object, basis }: Write): Promise<boolean> {
  const { name, namespace, labels, annotations } = object.metadata;
  const fresh = { ...object, metadata: { name, namespace, labels, annotations } };
  // Validation comes before storage, so "already exists" means that it passed.
  return backend
    .write({ type: 'create', basis, kind, object: fresh, dryRun: true }, false)
    .then(() => true, isConflict);
}

export async function refusedWrite(backend: Backend, write: Write, refusal: ApiError): Promise<Outcome> {
  const isInvalidCopy = write.type === 'update' && write.route !== undefined && refusal.code === 422;
  const replaceable = isInvalidCopy && (await couldBeCreated(backend, write));
  return { type: 'refused', findings: await explain(backend, write, refusal), replaceable };
}
