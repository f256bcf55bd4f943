BEGIN;
CREATE TABLE events (json TEXT);
INSERT INTO events VALUES('{"agent": "bot", "run": "followed", "type": "tool", "tool": "first row"}');
COMMIT;
