// Keeps V8 compiling: each round makes new functions, gets them hot on one kind of value, and then
// gives them other kinds, which throws their code away. Prints a checksum.
"use strict";
const {argv} = require("node:process");

const FUNCTIONS = 20;
const CALLS = 3000;

/** @param {number} seed @returns {(items: {weight: number}[]) => number} */
function generate(seed) {
    return /** @type {any} */ (new Function("items", `
        let sum = ${seed};
        for (const item of items)
            sum = item.weight % ${seed % 5 + 2} < 1 ? sum + item.weight * ${seed % 7} : (sum * 3 + ${seed}) % 65521;
        return sum;`));
}

/** @param {(index: number) => {weight: number}} make */
function list(make) {
    return Array.from({length: 200}, (_, index) => make(index));
}

const kinds = [list(index => ({weight: index})),
               list(index => ({size: index, weight: index + 0.5})),
               list(index => index % 2 ? {weight: index, left: null} : {right: null, weight: -index})];
let checksum = 0;
for (let round = 0; round < Number(argv[2]); round++) {
    for (let number = 0; number < FUNCTIONS; number++) {
        const total = generate(round * FUNCTIONS + number);
        for (const items of kinds)
            for (let call = 0; call < CALLS; call++)
                checksum = (checksum + Math.floor(total(items))) % 1000003;
    }
}
console.log(String(checksum));
