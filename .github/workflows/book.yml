name: Publish the book
on:
  push: {branches: [main]}
  workflow_dispatch:
permissions: {contents: read}
concurrency: pages
jobs:
  check-and-build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version-file: .python-version}
      - run: pip install -c constraints.txt -e ".[book,test]"
      - name: Run the tests, and nbval on every notebook
        run: pytest -n 2 --dist loadscope
      - run: genepanel book
      - uses: actions/upload-pages-artifact@v5
        with: {path: _build/html}
  publish:
    needs: check-and-build  # so a failure publishes nothing
    runs-on: ubuntu-latest
    permissions: {pages: write, id-token: write}
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
