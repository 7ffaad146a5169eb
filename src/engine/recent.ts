/** Remembers at least the last `capacity` entries and at most twice as many, at a constant cost for each. */
export class Recent<Value> {
  #current = new Map<string, Value>();
  #previous = new Map<string, Value>();
  readonly #capacity: number;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): Value | undefined {
    return this.#current.get(key) ?? this.#previous.get(key);
  }

  set(key: string, value: Value): void {
    if (this.#current.size >= this.#capacity) this.age();
    this.#current.set(key, value);
  }

  /** Forgets what has not been set since the call before. */
  age(): void {
    this.#previous = this.#current;
    this.#current = new Map();
  }
}
