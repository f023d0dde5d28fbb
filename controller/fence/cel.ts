/** A CEL literal. JSON's escapes are a subset of CEL's, so users' text stays text. */
export function literal(value: string | readonly string[] | Record<string, string>): string {
  return JSON.stringify(value);
}

/** A map or list under the metadata of `object` or `oldObject`, empty if either is absent. */
export function metadataOf(object: string, field: string, empty: '{}' | '[]'): string {
  return `(${object} != null && has(${object}.metadata.${field}) ? ${object}.metadata.${field} : ${empty})`;
}
