'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  {
    files: ['eslint.config.js', 'tests/**/*.js', 'tests/tools/perfetto-sql', 'bench/**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
  },
];
