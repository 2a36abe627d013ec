// What the JavaScript test programs use of Node, for tsc. Not every build of Node has its types.

declare var console: { log(text: string): void };
declare var gc: (() => void) | undefined;
declare function setImmediate(callback: (value?: unknown) => void): void;

declare module "node:assert" {
    function ok(value: unknown): asserts value;
    function strictEqual(actual: unknown, expected: unknown): void;
}

declare module "node:fs" {
    type Transfer = (
        fd: number, buffer: ArrayBufferView, offset: number, length: number, position: number,
    ) => number;
    const readSync: Transfer;
    const writeSync: Transfer;
}

declare module "node:net" {
    interface Socket {
        write(text: string): boolean;
    }
    function createServer(serve: (client: Socket) => void): {
        listen(path: string, onReady: () => void): void;
    };
}

declare module "node:process" {
    const argv: string[];
    const stdout: { write(text: string): boolean };
    function exit(status: number): never;
    function on(signal: "SIGTERM", handler: () => void): void;
}

declare module "node:readline" {
    function createInterface(options: { input: import("node:net").Socket }): {
        on(event: "line", handler: (line: string) => void): void;
    };
}

declare module "node:worker_threads" {
    class MessagePort {
        on(event: "message", handler: (text: string) => void): void;
        postMessage(text: string): void;
    }
    class Worker extends MessagePort {
        constructor(path: string);
    }
    const parentPort: MessagePort | null;
}
