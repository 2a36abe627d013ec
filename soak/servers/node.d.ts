// What tree_server.js uses of Node. Not every build of Node comes with its types.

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
