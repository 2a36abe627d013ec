// The server that runtimes.py describes, with a worker thread for each connection.
"use strict";

const { createServer } = require("node:net");
const process = require("node:process");
const { createInterface } = require("node:readline");
const { Worker, parentPort } = require("node:worker_threads");

const MODULUS = 2147483647;
const MULTIPLIER = 48271;
const KEY_RANGE = 4096;
const PROBES = 8;

/** @typedef {{key: number, left: Tree, right: Tree}} Branch */
/** @typedef {Branch | null} Tree */

/** @type {(tree: Tree, key: number) => Tree} */
function insert(tree, key) {
    if (tree === null) {
        return { key, left: null, right: null };
    }
    if (key < tree.key) {
        return { key: tree.key, left: insert(tree.left, key), right: tree.right };
    }
    if (key > tree.key) {
        return { key: tree.key, left: tree.left, right: insert(tree.right, key) };
    }
    return tree;
}

/** @type {(tree: Tree, key: number) => boolean} */
function isMissing(tree, key) {
    try {
        let branch = /** @type {Branch} */ (tree);
        while (branch.key !== key) {
            branch = /** @type {Branch} */ (key < branch.key ? branch.left : branch.right);
        }
        return false;
    } catch {
        return true;
    }
}

/** @type {(tree: Tree, sum: number) => number} */
function digest(tree, sum) {
    if (tree === null) {
        return sum;
    }
    return digest(tree.right, (digest(tree.left, sum) * MULTIPLIER + tree.key) % MODULUS);
}

/** @type {(question: string) => string} */
function answer(question) {
    let [seed, count] = question.split(" ").map(Number);
    const nextKey = () => (seed = (seed * MULTIPLIER) % MODULUS) % KEY_RANGE;
    /** @type {Tree} */
    let root = null;
    for (let i = 0; i < count; i++) {
        root = insert(root, nextKey());
    }
    let misses = 0;
    for (let i = 0; i < PROBES; i++) {
        misses += Number(isMissing(root, nextKey()));
    }
    return `${digest(root, 0)} ${misses}\n`;
}

/** @type {(client: import("node:net").Socket) => void} */
function serve(client) {
    const worker = new Worker(process.argv[1]);
    createInterface({ input: client }).on("line", (line) => worker.postMessage(line));
    worker.on("message", (text) => client.write(text));
}

if (parentPort) {
    const port = parentPort;
    port.on("message", (question) => port.postMessage(answer(question)));
} else {
    process.on("SIGTERM", () => process.exit(0));
    createServer(serve).listen(process.argv[2], () => process.stdout.write("ready\n"));
}
