name: Caveat
description: Mark invented names and likely bugs among the lines that a pull request adds.
inputs:
  base:
    description: The revision to compare with. The checkout must hold it, so use fetch-depth 0.
    default: ${{ github.event.pull_request.base.sha || github.event.before }}
  sensitivity:
    description: quiet, balanced or strict. By default, as the project's settings say.
    default: ""
  python:
    description: The Python that has the project's packages. By default, a .venv or the python3 on PATH.
    default: ""
  fail:
    description: Whether a flagged line fails the step.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/caveat-cache
        key: caveat-${{ runner.os }}-${{ runner.arch }}-${{ github.action_ref }}
    - name: Install Caveat
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/install.py" "$RUNNER_TEMP/caveat" "$GITHUB_ACTION_PATH"
    - name: Check the change
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        SENSITIVITY: ${{ inputs.sensitivity }}
        PROJECT_PYTHON: ${{ inputs.python }}
        FAIL: ${{ inputs.fail }}
        CAVEAT_CACHE: ${{ runner.temp }}/caveat-cache/caveat
        HF_HOME: ${{ runner.temp }}/caveat-cache/models
      run: |
        base=$(git merge-base "$BASE" HEAD)
        status=0
        "$RUNNER_TEMP/caveat/bin/caveat" check --base "$base" --format github --python "$PROJECT_PYTHON" \
          ${SENSITIVITY:+--sensitivity "$SENSITIVITY"} || status=$?
        if [ "$status" != 1 ] || [ "$FAIL" = true ]; then exit "$status"; fi
