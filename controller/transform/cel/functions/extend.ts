import type { Environment } from '@marcbachmann/cel-js';
import { EvaluationError } from '@marcbachmann/cel-js';
import { messageOf } from '../../../data/errors.ts';
import type { Extension, Functions } from './types.ts';

type Handler = (...values: unknown[]) => unknown;

/** cel-js says where in the expression a function failed, but only for errors of its own class. */
function located(handler: Functions[string]): Handler {
  return (...values) => {
    try {
      return (handler as Handler)(...values);
    } catch (error) {
      throw new EvaluationError(messageOf(error).split('\n')[0] ?? '', undefined, error);
    }
  };
}

/** cel-js lets no function be replaced, so each of ours gets a leading underscore, and rewrite.ts calls it by that. */
export function extend(environment: Environment, { types, functions, operators }: Extension): Environment {
  for (const [name, type] of Object.entries(types ?? {}))
    environment.registerType(name, { ctor: type, fields: {} });
  for (const [signature, handler] of Object.entries(functions)) {
    environment.registerFunction(signature.replace(/\w+\(/, '_$&'), located(handler));
  }
  for (const [signature, handler] of Object.entries(operators ?? {})) {
    environment.registerOperator(signature, handler as Handler);
  }
  return environment;
}
