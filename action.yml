name: lanelog
description: Gate a pull request against its base, and show the evidence in the job's summary.

inputs:
  base:
    description: The branch to gate against.
    default: ${{ github.base_ref }}
  strict:
    description: Whether a green that came from editing the tests blocks. `false` turns that off.
    default: "true"
  record:
    description: Where the team's record is, as a git remote or a postgres:// URL.
    default: origin
  upload-sarif:
    description: Whether to send the findings to code scanning. It needs `security-events` write.
    default: "false"
  install:
    description: Whether to build lanelog. With `false`, it must be on the PATH.
    default: "true"

outputs:
  exit-code:
    description: The gate's. It is 0 for a pass, 1 if blocked, 4 for an error and 5 if unverified.
    value: ${{ steps.gate.outputs.exit-code }}
  folder:
    description: Holds summary.md, lanelog.sarif and gate.bundle.
    value: ${{ runner.temp }}/lanelog

runs:
  using: composite
  steps:
    - name: Install lanelog
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
      run: |
        [ "$INSTALL" != false ] || exit 0
        # Elsewhere, the pull request could choose the toolchain and cargo's settings.
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path crates/cli --root "$RUNNER_TEMP/lanelog-tool"
        echo "$RUNNER_TEMP/lanelog-tool/bin" >>"$GITHUB_PATH"

    - name: Fetch the base and the team's record
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        RECORD: ${{ inputs.record }}
      run: |
        if [ -z "$BASE" ]; then
          echo "::error::Outside a pull request, give the input 'base'."
          exit 1
        fi
        depth=()
        [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=(--unshallow)
        git fetch --quiet --no-tags "${depth[@]}" origin "+refs/heads/$BASE:refs/remotes/origin/$BASE"
        # A teammate's record decides nothing, so the gate goes on without it.
        lanelog share pull "$RECORD" | sed 's/^/| /' ||
          echo "::warning::The team's record could not be pulled whole."

    - name: Gate, and write the summary
      id: gate
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        STRICT: ${{ inputs.strict }}
      run: |
        folder=$RUNNER_TEMP/lanelog
        mkdir -p "$folder"
        options=(--base "origin/$BASE" --sarif "$folder/lanelog.sarif")
        [ "$STRICT" = false ] || options+=(--strict)
        # What a check prints must not be taken for a command to the runner.
        quiet=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$quiet"
        code=0
        lanelog gate "${options[@]}" || code=$?
        echo "::$quiet::"
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        [ "$code" != 4 ] || exit 4
        lanelog summary --base "origin/$BASE" | tee -a "$GITHUB_STEP_SUMMARY" >"$folder/summary.md"
        lanelog export last --to "$folder/gate.bundle"

    - name: Keep the bundle
      uses: actions/upload-artifact@v4
      with:
        name: lanelog-${{ github.job }}-${{ strategy.job-index }}
        path: ${{ runner.temp }}/lanelog
        overwrite: true

    - name: Send the findings to code scanning
      if: inputs.upload-sarif == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ runner.temp }}/lanelog/lanelog.sarif

    - name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "$CODE"
