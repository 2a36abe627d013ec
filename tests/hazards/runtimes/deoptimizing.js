// V8 compiles hot functions, throws their code away when a guess fails, and walks the stack to
// collect. It needs --expose-gc.
"use strict";

const assert = require("node:assert");
const fs = require("node:fs");

// The offsets of support/page.h.
const PAGE_END_TIME = 0;
const PAGE_ROUNDS = 8;

const ITEMS = 5000;

/** @typedef {{value: number}} Item */

/**
 * Each round has a new function, which gets hot on integers and then meets a fraction.
 * @param {number} round
 * @param {Item[]} items
 * @returns {void}
 */
function compileAndDeoptimize(round, items) {
    const sum = new Function("items", `
        let sum = ${round};
        for (const item of items) sum += item.value;
        return sum;`);
    const expected = round + ITEMS * (ITEMS - 1) / 2;
    for (let call = 0; call < 10; call++) {
        assert.strictEqual(sum(items), expected);
    }
    assert.strictEqual(sum([...items, {value: 0.5}]), expected + 0.5);
}

/** @returns {Promise<void>} */
async function collect() {
    const dropped = new WeakRef({});
    assert.ok(globalThis.gc);
    while (dropped.deref()) {
        await new Promise(setImmediate);
        globalThis.gc();
    }
}

/**
 * @param {number} rounds
 * @returns {boolean}
 */
function running(rounds) {
    const word = new BigUint64Array([BigInt(rounds)]);
    fs.writeSync(0, word, 0, word.byteLength, PAGE_ROUNDS);
    fs.readSync(0, word, 0, word.byteLength, PAGE_END_TIME);
    return word[0] !== 0n;
}

/** @returns {Promise<void>} */
async function main() {
    for (let round = 0; running(round); round++) {
        const items = Array.from({length: ITEMS}, (_, value) => ({value}));
        await collect();
        compileAndDeoptimize(round, items);
    }
    console.log("passed");
}

main();
