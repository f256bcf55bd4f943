// An OpenCode plugin. `opencode run` exits without sending the spans that it still holds, the last model call among
// them (`opencode/subagent`), so this gives the exporter a moment when OpenCode shuts down.
export const WaitForExport = async () => {
  if (process.env.npm_config_fetch_retries === "00") delete process.env.npm_config_fetch_retries; // See client.py.
  return { dispose: () => new Promise((resolve) => setTimeout(resolve, 1200)) };
};
