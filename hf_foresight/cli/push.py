"""Upload a model and its card to the Hugging Face Hub."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("repo_id", metavar="REPO", help="such as your-name/foresight-de-en")
    parser.add_argument("--private", action="store_true", default=None, help="if the repository is new")
    parser.add_argument("--revision", help="the branch to commit to")
    parser.add_argument("--message", help="the commit message")
    parser.add_argument("--space", action="store_true", help="FOLDER is a metric, such as evaluation/aer")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..hub import push_folder, push_metric

    where = {"private": arguments.private, "revision": arguments.revision}
    push = push_metric if arguments.space else push_folder
    print(push(arguments.folder, arguments.repo_id, commit_message=arguments.message, **where))
