/** A Kubernetes resource quantity: billionths of a unit, and the kind of suffix that it was written with. */
export type Quantity = { nanos: bigint; notation: 'decimal' | 'binary' | 'exponent' };

export const ONE = 1_000_000_000n;

const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const QUANTITY =
  /^([-+]?)(?=\.?\d)(\d{0,99})(?:\.(\d{0,99}))?(?:([KMGTPE]i)|[eE]([-+]?\d{1,3})|([numkMGTPE]?))$/;

/** Undefined if the text is no quantity. What is finer than a billionth is rounded up, as Kubernetes does. */
export function parseQuantity(text: string): Quantity | undefined {
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, exponent, decimal = ''] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY.indexOf(binary ?? ''));
  const power = Number(exponent ?? 0) + 3 * DECIMAL.indexOf(decimal) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  const size = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const notation = binary ? 'binary' : exponent ? 'exponent' : 'decimal';
  return { nanos: sign === '-' ? -size : size, notation };
}

/** The largest power of `base`, up to `limit`, that divides the amount, and what is left of it. */
function reduced(amount: bigint, base: bigint, limit: number): [rest: bigint, power: number] {
  let [rest, power] = [amount, 0];
  while (power < limit && rest % base === 0n) [rest, power] = [rest / base, power + 1];
  return [rest, power];
}

/** The canonical form: no fraction, and the largest suffix of its notation. 1.5Gi is 1536Mi, and 0.5 is 500m. */
export function formatQuantity({ nanos, notation }: Quantity): string {
  if (nanos === 0n) return '0';
  if (notation === 'binary' && nanos % ONE === 0n && (nanos >= 1024n * ONE || nanos <= -1024n * ONE)) {
    const [rest, power] = reduced(nanos / ONE, 1024n, BINARY.length - 1);
    return `${rest}${BINARY[power]}`;
  }
  const [rest, power] = reduced(nanos, 1000n, notation === 'exponent' ? Infinity : DECIMAL.length - 1);
  return notation === 'exponent' && power !== 3 ? `${rest}e${3 * power - 9}` : `${rest}${DECIMAL[power]}`;
}
