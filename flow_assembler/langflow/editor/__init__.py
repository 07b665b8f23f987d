"""The badge in Langflow's editor. Its script is `page/scripts/editor.js`."""
