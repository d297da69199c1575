"""Add the repository, Binder and Colab buttons if `repository.url` is set."""

from html import escape


def add_buttons(app, config):
    options = config.html_theme_options
    if not (repository_url := options.get("repository_url")):
        return
    options["use_repository_button"] = True
    options["launch_buttons"] = {
        "notebook_interface": "jupyterlab",
        "binderhub_url": "https://mybinder.org",
        "colab_url": "https://colab.research.google.com",
    }
    # Binder builds environment.yml, but Colab opens a notebook with nothing installed.
    install_command = escape(f'%pip install "genepanel[pages] @ git+{repository_url}"')
    options["extra_footer"] = f"In Colab, first run <code>{install_command}</code>"


def insert_repository_url(app, docname, source):
    if repository_url := app.config.html_theme_options.get("repository_url"):
        source[0] = source[0].replace("REPOSITORY_ADDRESS", repository_url)


def setup(app):
    app.connect("source-read", insert_repository_url)
    app.connect("config-inited", add_buttons, priority=100)
    return {"parallel_read_safe": True}
