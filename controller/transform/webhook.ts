import type { KubeObject, TypeRef } from '../api/object.ts';
import { groupOf, versionOf } from '../api/object.ts';
import type { WebhookSpec } from '../api/rules.ts';
import type { JsonObject } from '../data/json.ts';
import { clone, digest } from '../data/json.ts';
import { documentOf, objectFrom } from './content.ts';
import type { ConversionCall, Conversions } from './types.ts';

/** Answers calls from the replies at hand, and lists the others. */
export class Calls {
  readonly pending: ConversionCall[] = [];
  readonly #replies: Conversions | undefined;

  constructor(replies: Conversions | undefined) {
    this.#replies = replies;
  }

  /** Converts a document of `source` towards the target's version, or back from it. */
  convert(
    { webhook, apiVersion }: { webhook: WebhookSpec } & Pick<TypeRef, 'apiVersion'>,
    source: KubeObject,
    document: JsonObject,
    direction: 'forward' | 'back',
  ): JsonObject | undefined {
    const newer = webhook.apiVersion ?? `${groupOf(source.apiVersion)}/${versionOf(apiVersion)}`;
    const [given, desiredAPIVersion] =
      direction === 'forward' ? [source.apiVersion, newer] : [newer, source.apiVersion];
    // No resourceVersion: the call's id must outlast writes that change nothing which the webhook converts.
    const { name, namespace, uid } = source.metadata;
    const object = objectFrom(document, {
      apiVersion: given,
      kind: source.kind,
      metadata: { name, namespace, uid },
    });
    const id = digest([webhook, desiredAPIVersion, object], 32);
    const reply = this.#replies?.get(id);
    if (reply) return clone(documentOf(reply));
    if (!this.pending.some((call) => call.id === id)) {
      this.pending.push({ id, webhook, desiredAPIVersion, object: clone(object) });
    }
    return undefined;
  }
}
