import type { KubeObject } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import { clone } from '../data/json.ts';
import type { StepContext } from './apply.ts';
import { applySteps } from './apply.ts';
import { effectiveReverse } from './carry-back.ts';
import { Session } from './cel.ts';
import { documentOf, objectFrom } from './content.ts';
import { visible } from './placement.ts';
import { renameKeys } from './rename.ts';
import type { CompiledRoute, Program } from './route.ts';
import { undoSteps } from './undo.ts';

/**
 * A target's document as a source's, with no source to start from: moves go back and `reverse` runs.
 * What a `set` added is still there. `identity` has the source's type and name.
 */
export function invertAlone(
  program: Program,
  route: CompiledRoute,
  target: KubeObject,
  identity: KubeObject,
  onSkip: StepContext['onSkip'],
): JsonObject {
  const asSource = (document: JsonObject): KubeObject => visible(objectFrom(document, identity));
  const undo = (self: KubeObject): JsonObject => {
    const document = clone(documentOf(target));
    renameKeys(document, program.renames.oldKey);
    const options = { session: new Session({ self }), bindings: {}, keepsSetFields: true };
    undoSteps(route.transform, document, { document: {}, effects: [] }, options);
    return document;
  };
  // A `when` asks about the source, which the first pass only approximates.
  const first = undo(visible(target));
  const document = route.transform.some((step) => step.when) ? undo(asSource(first)) : first;
  const session = new Session({ self: clone(asSource(document)), target: visible(target) });
  applySteps(effectiveReverse(route), document, { session, bindings: {}, onSkip });
  return document;
}
