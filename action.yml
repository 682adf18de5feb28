name: Caveat
description: Mark what a pull request breaks, and the likely bugs among its lines.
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
        # The models alone. The index beside them is a copy of the code, and must not be uploaded.
        path: |
          ${{ runner.temp }}/caveat-cache/models
          ${{ runner.temp }}/caveat-cache/caveat/models
        key: caveat-${{ runner.os }}-${{ runner.arch }}-${{ github.action_ref }}
    - name: Install Caveat
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/install.py" "$RUNNER_TEMP/caveat" "$GITHUB_ACTION_PATH" || exit 2
    - name: Check the change
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        SENSITIVITY: ${{ inputs.sensitivity }}
        PROJECT_PYTHON: ${{ inputs.python }}
        FAIL: ${{ inputs.fail }}
        CAVEAT_CACHE: ${{ runner.temp }}/caveat-cache/caveat
        HF_HOME: ${{ runner.temp }}/caveat-cache/models
      run: |
        # Status 1 means a flagged line. Any failure ends with 2, whatever `fail` is set to.
        failed() { echo "::error title=Caveat::$1"; exit 2; }
        head=HEAD
        # For a pull request GitHub checks out a merge of it into the latest base. Its own lines are the second parent's.
        if second=$(git rev-parse --quiet --verify HEAD^2) && { [ "$second" = "${REQUEST_HEAD:-}" ] ||
          [[ $(git log -1 --format=%s) =~ ^Merge\ [0-9a-f]+\ into\ [0-9a-f]+$ ]]; }; then
          head=$second
          if [ "$BASE" = "${REQUEST_BASE:-$BASE}" ]; then BASE=HEAD^1; fi
        fi
        # The first push of a branch has a base of zeros.
        if [[ $BASE =~ ^0*$ ]]; then
          BASE=$(git merge-base "origin/${DEFAULT_BRANCH:-HEAD}" HEAD 2>/dev/null) || BASE=
          if [ -z "$BASE" ] || [ "$BASE" = "$(git rev-parse HEAD)" ]; then BASE=HEAD~; fi
        fi
        if [ "$BASE" = HEAD~ ] && [ "$(git rev-parse --is-shallow-repository)$(git rev-list --count HEAD)" = false1 ]; then
          what=(.)
        else
          base=$(git merge-base "$BASE" "$head") ||
            failed "The base is not in the history of HEAD. Check out with fetch-depth 0, or set the input base."
          what=(--base "$base")
          if [ "$head" != HEAD ]; then what+=(--head "$head"); fi
        fi
        status=0
        report=$("$RUNNER_TEMP/caveat/bin/caveat" check "${what[@]}" --format github --no-cache \
          --python "$PROJECT_PYTHON" ${SENSITIVITY:+--sensitivity "$SENSITIVITY"}) || status=$?
        echo "$report"
        if [ "$status" = 0 ]; then exit 0; fi
        # Python itself ends with 1 if it cannot start Caveat, and then prints no annotation.
        if [ "$status" != 1 ] || ! grep -Eq '^::(error|warning) ' <<< "$report"; then
          failed "The check failed with status $status. The log has the cause."
        fi
        if [ "$FAIL" = true ]; then exit 1; fi
