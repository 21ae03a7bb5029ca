# Save as .github/workflows/perennial.yml.
name: perennial
on:
  issues:
    types: [labeled]
permissions: {}
concurrency: perennial-${{ github.event.issue.number }}-${{ github.event.label.name }}

jobs:
  resolve:
    if: github.event.label.name == 'perennial'
    runs-on: ubuntu-latest
    timeout-minutes: 350
    permissions:
      contents: write
      issues: read
      pull-requests: write
      statuses: write
      checks: read
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - name: Install perennial
        env:
          SOURCE: ${{ vars.PERENNIAL_SOURCE }}
        run: |
          uv tool install "git+$SOURCE"
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
      # Install the project's own dependencies here.
      - name: Require a writer's label, on the text as it is now
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
        run: |
          gh api "repos/$GITHUB_REPOSITORY/collaborators/$GITHUB_ACTOR/permission" |
            jq -e '.permission == "write" or .permission == "admin"'
          gh api "repos/$GITHUB_REPOSITORY/issues/$NUMBER" |
            jq -e --slurpfile event "$GITHUB_EVENT_PATH" \
              '[.title, .body] == ($event[0].issue | [.title, .body])'
      - name: Resolve the issue
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.html_url }}
        run: |
          perennial run --issue "$ISSUE" --base HEAD --yes --budget 20 --max-hours 5 || status=$?
          perennial report last >> "$GITHUB_STEP_SUMMARY"
          perennial pr last
          exit "${status:-0}"
