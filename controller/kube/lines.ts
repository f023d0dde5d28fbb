const NEWLINE = 0x0a;

/** Turns chunks into whole lines. It splits bytes, so a character cut in two by the network survives. */
export function splitLines(onLine: (line: string) => void): (chunk: Buffer) => void {
  let partial: Buffer[] = [];
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const line =
        partial.length === 0
          ? chunk.toString('utf8', start, end)
          : Buffer.concat([...partial, chunk.subarray(start, end)]).toString();
      partial = [];
      start = end + 1;
      if (line !== '') onLine(line);
    }
    if (start < chunk.length) partial.push(chunk.subarray(start));
  };
}
