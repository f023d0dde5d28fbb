import { GROUP } from './object.ts';

/**
 * Followed by a version's name: the annotation in which the conversion webhook keeps what only that version
 * can say. It belongs to the object, and is no mark.
 */
export const KEPT_PREFIX = `${GROUP}/kept-`;

/** On a CRD whose old version shadowshift serves until `retire`: the rules between the two versions, as JSON. */
export const CONVERSION_RULES_ANNOTATION = `${GROUP}/conversion-rules`;

/** On the Service of the chart's conversion webhook, so that `return` finds it. */
export const CONVERSION_SERVICE_LABEL = `${GROUP}/conversion-webhook`;
