'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  {
    files: ['eslint.config.js', 'tests/**/*.js', 'tests/tools/perfetto-sql', 'bench/**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
  },
  {
    files: ['tool/views/page/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      'max-len': ['error', 100],
      // Names come from the recorded program, and must never be parsed as markup.
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property })),
      ],
    },
  },
];
