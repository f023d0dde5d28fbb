import { inUnit } from '../../../data/duration.ts';
import type { Quantity as Amount } from '../../../data/quantity.ts';
import { formatQuantity, ONE, parseQuantity } from '../../../data/quantity.ts';
import { Opaque } from '../values.ts';
import type { Extension } from './types.ts';
import { comparisons, strictly } from './types.ts';

class Quantity extends Opaque {
  readonly #amount: Amount;

  constructor(amount: Amount) {
    super();
    this.#amount = amount;
  }

  get identity(): bigint {
    return this.#amount.nanos;
  }

  plus(nanos: bigint): Quantity {
    return new Quantity({ ...this.#amount, nanos: this.identity + nanos });
  }

  toString(): string {
    return formatQuantity(this.#amount);
  }
}

const amountOf = strictly('a quantity, such as 500m or 1Gi', parseQuantity);
const signOf = (nanos: bigint): number => Math.sign(Number(nanos));

function isInteger({ identity }: Quantity): boolean {
  return identity % ONE === 0n && BigInt.asIntN(64, identity / ONE) === identity / ONE;
}

function asInteger(quantity: Quantity): bigint {
  if (!isInteger(quantity)) throw new Error(`the quantity ${quantity.toString()} does not fit an int`);
  return quantity.identity / ONE;
}

export const quantities: Extension = {
  types: { Quantity },
  functions: {
    'quantity(string): Quantity': (text: string) => new Quantity(amountOf(text)),
    'isQuantity(string): bool': (text: string) => parseQuantity(text) !== undefined,
    'sign(Quantity): int': (quantity: Quantity) => BigInt(signOf(quantity.identity)),
    'Quantity.sign(): int': (quantity: Quantity) => BigInt(signOf(quantity.identity)),
    'Quantity.isInteger(): bool': isInteger,
    'Quantity.asInteger(): int': asInteger,
    'Quantity.asApproximateFloat(): double': (quantity: Quantity) => Number(inUnit(quantity.identity, ONE)),
    'Quantity.add(Quantity): Quantity': (a: Quantity, b: Quantity) => a.plus(b.identity),
    'Quantity.add(int): Quantity': (a: Quantity, b: bigint) => a.plus(b * ONE),
    'Quantity.sub(Quantity): Quantity': (a: Quantity, b: Quantity) => a.plus(-b.identity),
    'Quantity.sub(int): Quantity': (a: Quantity, b: bigint) => a.plus(-b * ONE),
    'Quantity.canonical(): string': String,
    ...comparisons('Quantity', (a: Quantity, b: Quantity) => signOf(a.identity - b.identity)),
  },
};
